"""The shipped vectors are current, correct and parsed strictly, and the library matches them."""

from importlib.resources import files

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from porting.command_line import UNITFREE, run_command

import unitfree
from unitfree.testing import oracle
from unitfree.testing._protocol.messages import (
    NEAREST_METRICS,
    OPERATIONS,
    MalformedLineError,
    Reply,
    to_float_rows,
)
from unitfree.testing._protocol.server import compute_reply
from unitfree.testing._protocol.vectors import format_vectors, load_shipped_vectors, parse_vectors

VECTORS = load_shipped_vectors()
BY_NAME = {vector.name: vector for vector in VECTORS}
SAMPLE = VECTORS[:240:80]


def test_shipped_file_matches_the_reference():
    shipped = files("unitfree.testing").joinpath("vectors.tsv").read_text()
    assert run_command([*UNITFREE, "vectors"]).stdout == shipped, (
        "unitfree vectors > src/unitfree/testing/vectors.tsv"
    )


def test_names_are_unique_and_at_least_200_requests_are_distinct():
    assert len(BY_NAME) == len(VECTORS)
    assert len({vector.request.to_line() for vector in VECTORS}) >= 200


@pytest.mark.parametrize(
    ("name", "position", "expected"),
    [
        ("mean-halfway/down-to-even", 0, 1),
        ("mean-halfway/up-to-even", 0, 1 + 2**-51),
        ("mean-halfway/just-above", 0, 1 + 2**-52),
        ("mean-halfway/just-below", 0, 1 + 2**-52),
        ("sigma-halfway/down-to-even", 1, 1),
        ("sigma-halfway/up-to-even", 1, 1 + 2**-51),
        ("sigma-halfway/just-above", 1, 1 + 2**-52),
        ("sigma-halfway/just-below", 1, 1 + 2**-52),
        ("sigma-offset/timestamps", 1, 1.781385251983723),
        ("varying/large-integers", 0, -1),
        ("nearest/beside-a-far-query", 0, 1),
        ("nearest-range/outlier", 0, 1),
        ("nearest-range/large", 0, 1),
        ("tie/integers-times-1", 0, 1),
        ("tie/integers-times-10", 0, 1),
        ("chain/2-1-0", 0, 1),
        ("cap/copy", 0, 1),
        ("classify-tie/more-rows", 0, 2),
        ("classify-tie/sorted-order", 0, 9),
        ("regress-mean/cancel", 0, 1 / 3),
        ("others-tie/copies", 2, 0),
        ("cap/step-300-plus-1", 0, 0),
        ("cap/step-300-plus-1.25", 0, 1),
    ],
)
def test_values_known_without_the_reference(name, position, expected):
    assert BY_NAME[f"{name}/ddof0"].reply.values[position] == expected


@pytest.mark.parametrize(
    ("prefix", "status", "first_index"),
    [("constant/", "refused", None), ("varying/", "ok", None), ("/inside/", "ok", 0), ("/outside/", "ok", 1)],
)
def test_cases_lie_on_the_side_that_their_names_claim(prefix, status, first_index):
    replies = [vector.reply for vector in VECTORS if prefix in vector.name]
    assert {reply.status for reply in replies} == {status}
    assert first_index is None or {reply.values[0] for reply in replies} == {first_index}


@pytest.mark.parametrize(
    ("operation", "mismatch_rank"), [("gaps", 4), ("gaps-manhattan", 6), ("gaps-chebyshev", 3)]
)
def test_a_missing_training_cell_is_a_mismatch(operation, mismatch_rank):
    def get_reply(name):
        return BY_NAME[f"{operation}{name}/ddof0"].reply

    assert get_reply("/nearly-empty-row").values == (1, 0, 3, 2)
    assert get_reply("/asymmetric-from-incomplete").values[0] == 0
    assert get_reply("/asymmetric-from-complete").values[0] == 1
    assert 0 in get_reply("/empty-row").values
    # The column 0, 1, ..., 8 has σ = 2.58, so a mismatch is as far as 3.65, 5.16 or 2.58 from 0.
    assert get_reply("/mismatch-size").values.index(0) == mismatch_rank
    assert get_reply("-empty-query/beside-a-complete-query").status == "refused"


def test_no_neighbour_list_of_level_invariant_depends_on_row_order():
    for vector in VECTORS:
        if vector.level == "invariant" and vector.request.operation in NEAREST_METRICS:
            train, queries = vector.request.tables
            reply = compute_reply(vector.request._replace(tables=(train[::-1], queries)))
            assert tuple(len(train) - 1 - index for index in reply.values) == vector.reply.values, vector.name


def test_only_a_constant_column_may_be_removed_and_an_error_is_no_refusal():
    constant, overflowing = BY_NAME["constant/twos/ddof0"], BY_NAME["sigma-limit/largest/ddof1"]
    replies = [Reply("refused", reason="why"), Reply("ok"), Reply("error"), Reply("ok", (0.0,))]
    assert [constant.is_satisfied_by(reply) for reply in replies] == [True, True, False, False]
    assert [overflowing.is_satisfied_by(reply) for reply in replies] == [True, False, False, False]


def test_every_operation_has_cases_at_both_levels():
    assert {v.request.operation for v in VECTORS if v.level == "exact"} == set(OPERATIONS) - {"echo"}
    invariant = {v.request.operation for v in VECTORS if v.level == "invariant"}
    assert invariant == set(OPERATIONS) - {"echo", "fit", "reduce"}  # the properties bound these


def test_invariant_vectors_are_stable_under_perturbation():
    for vector in VECTORS:
        if vector.level == "invariant" and vector.request.operation != "distances":
            tables = vector.request.tables
            for frequency in (1.7, 23.1, 459.3):
                # Equal values get equal perturbations, as they do under rounding.
                perturbed = [
                    to_float_rows(t * (1 + 1e-5 * np.sin(frequency * t))) for t in map(np.array, tables[:2])
                ]
                request = vector.request._replace(tables=(*perturbed, *tables[2:]))
                assert vector.is_satisfied_by(compute_reply(request)), vector.name


def test_a_port_that_removes_constant_columns_passes_every_case_that_has_one():
    for vector in VECTORS:
        (ddof, *_), train = vector.request.integers, np.array(vector.request.tables[0])
        if len(train) > ddof and not np.isnan(train).any() and not oracle.find_varying_columns(train).all():
            assert vector.is_satisfied_by(Reply("ok")), vector.name


def test_failure_explanation_matches_the_symptom():
    vector = BY_NAME["varying/one-in-40/ddof0"]
    expected = np.array(vector.reply.values)
    assert "constant test" in vector.explain_failure(Reply("refused"))
    assert "1/sigma" in vector.explain_failure(Reply("ok", tuple(np.nextafter(expected, 0).tolist())))
    assert "values are wrong" in vector.explain_failure(Reply("ok", tuple((2 * expected).tolist())))


def flatten_with_lengths(index_lists):
    return [value for indices in index_lists for value in (len(indices), *indices.tolist())]


def compute_library_values(operation, integers, tables):
    (ddof, *integers), (train, *tables) = integers, map(np.array, tables)
    if operation in ("fit", "reduce"):
        scaler = unitfree.Scaler.fit(train, ddof=ddof)
        return scaler.transform(*tables) if tables else np.column_stack([scaler.mu, scaler.sigma])
    if operation == "classify":
        weights = "distance" if integers[1] else "uniform"
        model = unitfree.Classifier.fit(train, tables[1][:, 0], integers[0], weights, ddof=ddof)
        return model.predict(tables[0])
    if operation == "regress":
        return unitfree.Regressor.fit(train, tables[1][:, 0], integers[0], ddof=ddof).predict(tables[0])
    if operation == "voters":
        model = unitfree.Regressor.fit(train, np.zeros(len(train)), integers[0], ddof=ddof)
        return flatten_with_lengths(map(np.sort, model.voters(tables[0]).indices))
    options = {"missing": "skip"} if operation.startswith("gaps") else {}
    index = unitfree.Neighbours.fit(
        train, ddof=ddof, metric=NEAREST_METRICS.get(operation, "euclidean"), **options
    )
    if operation == "others":
        return index.nearest_others(k=integers[0]).indices
    if operation == "within":
        pairs = zip(tables[0], tables[1][:, 0], strict=True)
        return flatten_with_lengths(index.within([query], radius).indices[0] for query, radius in pairs)
    found = index.nearest(*tables, k=integers[0])
    return found.distances if operation == "distances" else found.indices


@pytest.mark.parametrize("vector", VECTORS, ids=BY_NAME)
def test_the_library_matches(vector):
    try:
        reply = Reply("ok", tuple(np.ravel(compute_library_values(*vector.request)).tolist()))
    except ValueError as error:
        reply = Reply("refused", reason=str(error))
    assert vector.is_satisfied_by(reply), f"{reply.to_decimal()}, not {vector.reply.to_decimal()}"


@settings(max_examples=5 * settings().max_examples)
@given(st.data())
def test_corrupted_file_is_rejected_or_keeps_its_values(data):
    text = format_vectors(SAMPLE)
    start = data.draw(st.integers(0, len(text)))
    end = start + data.draw(st.sampled_from([0, 1, 1, 17, len(text)]))
    insert = data.draw(st.sampled_from("0123456789abcdef-. \t\r\n#") | st.text(max_size=3))
    try:
        vectors = parse_vectors(text[:start] + insert + text[end:])
    except MalformedLineError as error:
        assert str(error).startswith("line ")
    else:
        assert repr([v[1:4] for v in vectors]) == repr([v[1:4] for v in SAMPLE])


def test_parser_reports_the_line_number_and_rejects_other_versions():
    text = format_vectors(SAMPLE)
    assert parse_vectors(text) == SAMPLE
    with pytest.raises(MalformedLineError, match=r"line 3 .* decimal fields"):
        parse_vectors(text.replace("ok 1.0 ", "ok 1.5 ", 1))
    with pytest.raises(MalformedLineError, match=r"line 1 .* version 3"):
        parse_vectors(text.replace("version 3", "version 2"))
