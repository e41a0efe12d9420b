"""A search for a wrong `stable=True`, on inputs where lists do change."""

import pickle
from decimal import Decimal
from fractions import Fraction
from itertools import product

import numpy as np
import pytest
from hypothesis import given, target
from hypothesis import strategies as st

from unitfree import Classifier, Neighbours, Regressor, Scaler, reference
from unitfree._neighbours import get_backend
from unitfree._ranking.certificate import restore_certificate
from unitfree._search import config

DTYPE_PAIRS = ["dd", "ff", "df", "fd"]  # of the rows, and of the queries
SEARCHES = [*product(["nearest", "within"], DTYPE_PAIRS), ("nearest_others", "dd"), ("nearest_others", "ff")]
QUERY_COUNT, CONVERSION_COUNT = 24, 4


def add_ulps(values, ulp_counts, dtype):
    values = np.asarray(values, dtype)
    return (values + ulp_counts * np.spacing(values)).astype(dtype)


def make_ulp_cluster(random, dtypes, max_ulps, column_count):
    """Return a cluster with two far rows, which keep the scale perturbation small enough to certify."""
    centre, coarser = random.uniform(1, 2, column_count), max(dtypes)
    points = add_ulps(
        centre, random.integers(-max_ulps, max_ulps + 1, (8 + QUERY_COUNT, column_count)), coarser
    )
    return np.vstack([points[:8], centre * 3, -centre]), points[8:]


def make_tie_boundary(random, dtypes, max_ulps, column_count):
    """Return points near the boundary at which the intervals of rows 0 and 1 stop overlapping."""
    rows = (random.uniform(1, 2, (2, column_count)) + 4.0 ** random.integers(0, 6)).astype(dtypes[0])
    rows[1] += 1
    a, b = rows.astype(float)
    epsilon, weight = 2 * float(np.finfo(dtypes[0]).eps), (b - a) ** -2.0
    # Midway each d² is column_count/4 in these units, and their difference is 2·column_count·offset.
    tolerance_sum = 2.0**-30 * column_count / 2 + epsilon * (weight * (b - a) * (a + b)).sum()
    offset = tolerance_sum / (2 * column_count)
    points = add_ulps(
        a + (b - a) * (0.5 + offset),
        random.integers(-max_ulps, max_ulps + 1, (QUERY_COUNT, column_count)),
        max(dtypes),
    )
    return np.vstack([rows, points[:1]]), points


def run_search(train, queries, method, k, radius):
    index = Neighbours.fit(train)
    if method == "within":
        return index.within(queries, radius)
    return index.nearest(queries, k) if method == "nearest" else index.nearest_others(min(k, len(train) - 1))


def run_trial(generate, dtypes, method, seed, max_ulps, column_count, k):
    """Return, for each list, whether it is stable and whether some unit conversion changed it."""
    random = np.random.default_rng(seed)
    train, queries = (
        part.astype(t)
        for part, t in zip(generate(random, dtypes, max_ulps, column_count), dtypes, strict=True)
    )
    radius = float(np.median(Neighbours.fit(train).nearest(queries, 3).distances[:, -1])) * (1 - 2.0**-31)
    found = run_search(train, queries, method, k, radius)
    changed = np.zeros(len(found.stable), bool)
    for factors in random.uniform(0.5, 2, (CONVERSION_COUNT, column_count)).astype(max(dtypes)):
        converted = [(part * factors.astype(float)).astype(part.dtype) for part in (train, queries)]
        converted_result = run_search(*converted, method, k, radius)
        changed |= [list(a) != list(b) for a, b in zip(found.indices, converted_result.indices, strict=True)]
    return found.stable, changed


def iter_trials(generate, dtypes, method):
    for seed in range(200):
        yield run_trial(generate, dtypes, method, seed, 1 + seed * 7 % 40, 1 + seed % 2, 1 + seed % 3)


GENERATORS = [make_ulp_cluster, make_tie_boundary]


@pytest.mark.parametrize(("method", "dtypes"), SEARCHES)
@given(
    generate=st.sampled_from(GENERATORS),
    seed=st.integers(0, 2**32),
    max_ulps=st.integers(1, 60),
    column_count=st.integers(1, 3),
    k=st.integers(1, 3),
)
def test_a_stable_list_never_changes(method, generate, dtypes, seed, max_ulps, column_count, k):
    stable, changed = run_trial(generate, dtypes, method, seed, max_ulps, column_count, k)
    assert not (stable & changed).any()
    target(float(min(stable.mean(), changed.mean())), label="stable lists beside lists that change")


@pytest.mark.parametrize("generate", GENERATORS)
@pytest.mark.parametrize(("method", "dtypes"), SEARCHES)
def test_the_trials_include_stable_and_changed_lists(generate, dtypes, method):
    has_stable = has_changed = False
    for stable, changed in iter_trials(generate, dtypes, method):
        assert not (stable & changed).any()
        has_stable, has_changed = has_stable or stable.any(), has_changed or changed.any()
        if has_stable and has_changed:
            break
    assert has_stable and has_changed


@pytest.mark.parametrize("dtypes", DTYPE_PAIRS)
def test_the_trials_detect_a_margin_that_is_too_small(monkeypatch, dtypes):
    compute_unit_perturbation = config.compute_unit_perturbation

    def compute_reduced_perturbation(certificate, resolutions):
        perturbation = compute_unit_perturbation(certificate, resolutions)
        return perturbation._replace(
            value_perturbations=perturbation.value_perturbations / 16,
            scale_perturbations=perturbation.scale_perturbations / 16,
        )

    monkeypatch.setattr(config, "compute_unit_perturbation", compute_reduced_perturbation)
    assert any(
        (stable & changed).any() for stable, changed in iter_trials(make_ulp_cluster, dtypes, "nearest")
    )


@pytest.mark.parametrize(
    "table",
    [
        1.7e9 + 60.0 * np.arange(2000)[:, None],
        1.7e12 + 1000.0 * np.arange(2000)[:, None],
        np.indices((40, 40)).reshape(2, -1).T / 10,
        np.indices((12, 12, 12)).reshape(3, -1).T * [0.1, 2.54, 1000] + [20, 0, 1e5],
    ],
    ids=["seconds", "milliseconds", "square", "cube"],
)
def test_ordinary_ties_are_stable(table):
    index, midway = Neighbours.fit(table), (table[1:] + table[:-1]) / 2
    for found in index.nearest(table), index.nearest(midway), index.nearest_others():
        assert found.stable.mean() >= 0.999


@pytest.mark.parametrize("options", [{"ddof": 9}, {"centre": False}, {"sample_weight": [1e-6] * 9 + [1]}])
def test_the_scale_perturbation_covers_a_given_scaler(options):
    column = 1e6 + np.arange(10.0)
    scaler = Scaler.from_json(Scaler.fit(column[:, None], **options).to_json())
    index = Neighbours.fit(column[:, None], scaler=scaler)
    delta = get_backend(index).config.certificate.scale_perturbations[0]
    for factor in np.random.default_rng(0).uniform(1, 2, 200):
        sigma_ratio = (
            Fraction(scaler.sigma[0])
            * Fraction(factor)
            / Fraction(Scaler.fit(column[:, None] * factor, **options).sigma[0])
        )
        assert abs(sigma_ratio**2 - 1) <= delta
    if "sample_weight" not in options:
        assert delta >= reference.drift(column) * (1 - 2.0**-50)


def parse_decimals(integers, factors, dtype):
    """Return each of `integers` times its column's decimal factor, rounded once to `dtype`."""

    def round_exact(value):
        nearest = dtype(float(value))  # rounding through float64 can miss by one float
        floats = nearest, np.nextafter(nearest, dtype(-np.inf)), np.nextafter(nearest, dtype(np.inf))
        return min(floats, key=lambda each: abs(Fraction(float(each)) - value))

    rows = np.asarray(integers).tolist()
    return np.array(
        [[round_exact(v * Fraction(f)) for v, f in zip(row, factors, strict=True)] for row in rows]
    )


def test_a_list_that_changes_when_its_decimals_are_retyped_is_not_stable():
    train, query = [[6979248], [6984466], [0]], [[6981859]]
    before, after = (
        Neighbours.fit(parse_decimals(train, [unit], np.float32)).nearest(
            parse_decimals(query, [unit], np.float32), 1
        )
        for unit in ("0.01", "0.1")
    )
    assert (before.indices.tolist(), after.indices.tolist()) == ([[1]], [[0]])
    assert not (before.stable.any() or after.stable.any())


def run_retyping_trial(seed, dtype, metric, units):
    """Return which lists and classes are stable in the first of `units`, and which differ in another.

    Rows 0 and 1 are tied for a query midway, and the queries run from there to beyond the edge of that tie.
    """
    random, column_count = np.random.default_rng(seed), len(units[0])
    scale = 10**6 if dtype is np.float32 else 10**15  # a step of about one float
    centre = random.integers(scale, 4 * scale, column_count)
    half_gap = random.integers(2000, 40_000, column_count)
    train = [centre - half_gap, centre + half_gap, 0 * centre, centre + 3 * half_gap]
    queries = centre + random.integers(-3, 4, (QUERY_COUNT, column_count))
    train = [2 * row for row in train]
    queries = 2 * queries + random.integers(0, 2, queries.shape)
    results = []
    for factors in units:
        model = Classifier.fit(parse_decimals(train, factors, dtype), [0, 1, 0, 1], k=2, metric=metric)
        typed_queries = parse_decimals(queries, factors, dtype)
        found = model.neighbours.nearest(typed_queries, 1)
        stable = np.array([found.stable, model.voters(typed_queries).stable])
        results.append((stable, np.array([found.indices[:, 0], model.predict(typed_queries)])))
    return results[0][0], np.any([answers != results[0][1] for _, answers in results], axis=0)


DECIMAL_UNITS = st.decimals(Decimal("0.001"), Decimal(1000), places=3)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@given(
    seed=st.integers(0, 2**32),
    metric=st.sampled_from(list(reference.POWERS)),
    units=st.integers(1, 2).flatmap(lambda n: st.tuples(*[st.tuples(*[DECIMAL_UNITS] * n)] * 2)),
)
def test_stable_lists_and_classes_survive_retyping_in_another_unit(dtype, seed, metric, units):
    stable, changed = run_retyping_trial(seed, dtype, metric, units)
    assert not (stable & changed).any()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_retyping_trials_include_stable_and_changed_results(dtype):
    units = [["0.01"], ["0.1"], ["0.0254"], ["0.45359237"]]
    stable, changed = np.concatenate(
        [run_retyping_trial(seed, dtype, "euclidean", units) for seed in range(12)], 2
    )
    assert stable.any(axis=1).all() and changed.any(axis=1).all() and not (stable & changed).any()


@pytest.mark.parametrize("weights", ["uniform", "distance"])
def test_a_class_can_change_while_its_voters_are_stable(weights):
    train, queries, labels = [[6979248], [6984466], [0]], [[6981859], [6984000]], [0, 1, 0]
    predictions = []
    for unit in "0.01", "0.1":
        rows, points = (parse_decimals(part, [unit], np.float32) for part in (train, queries))
        model = Classifier.fit(rows, labels, k=2, weights=weights)
        assert Regressor.fit(rows, labels, k=2).voters(points).stable.all()
        assert model.voters(points).stable.tolist() == [False, True]
        predictions.append(model.predict(points).tolist())
    assert predictions == [[1, 1], [0, 1]]


def test_an_ordinary_tie_between_classes_is_stable():
    assert Classifier.fit([[4.9], [5.1], [7.0]], ["a", "b", "b"], k=2).voters([5.0]).stable


def run_prediction_trial(generate, dtype, seed, k, weights):
    """Return which classes and means are stable, and which a unit conversion changed."""
    random = np.random.default_rng(seed)
    train, queries = (part.astype(dtype) for part in generate(random, [dtype], 1 + seed % 40, 1 + seed % 2))
    train = np.vstack([train[:-1], train[: 1 + seed % 2]])  # with duplicates
    labels = random.integers(0, 3, len(train))

    def fit_models(factors):
        rows = train * factors
        return Classifier.fit(rows, labels, k=k, weights=weights), Regressor.fit(rows, labels / 7, k=k)

    models, factors = fit_models(1), random.uniform(0.5, 2, train.shape[1]).astype(dtype)
    stable = np.array([model.voters(queries).stable for model in models])
    pairs = zip(models, fit_models(factors), strict=True)
    changed = np.array([a.predict(queries) != b.predict(queries * factors) for a, b in pairs])
    if weights == "uniform" and stable.all(axis=0).any():
        assert_reference_certifies(train, queries[stable.all(axis=0).argmax()], labels, k)
    return stable, changed


def assert_reference_certifies(train, query, labels, k):
    resolutions, columns = [2 * float(np.finfo(train.dtype).eps)] * len(query), train.T.tolist()
    sigma = [reference.standard_deviation(column) for column in columns]
    changes = [
        reference.Change(Fraction(resolutions[0]) / 2, reference.drift(c, resolutions[0])) for c in columns
    ]
    rows = reference.intervals(train.tolist(), query.tolist(), sigma, resolutions)
    margins = {
        i: reference.margin(query.tolist(), train[i].tolist(), sigma, resolutions, changes) for i in rows
    }
    assert reference.is_class_stable(rows, margins, labels.tolist(), k)


@pytest.mark.parametrize("weights", ["uniform", "distance"])
@given(
    generate=st.sampled_from(GENERATORS),
    dtype=st.sampled_from("df"),
    seed=st.integers(0, 2**32),
    k=st.integers(1, 3),
)
def test_a_stable_prediction_never_changes(weights, generate, dtype, seed, k):
    stable, changed = run_prediction_trial(generate, dtype, seed, k, weights)
    assert not (stable & changed).any()


@pytest.mark.parametrize("weights", ["uniform", "distance"])
def test_the_trials_include_stable_and_changed_predictions(weights):
    trials = [
        run_prediction_trial(generate, "d", seed, 2, weights) for generate in GENERATORS for seed in range(20)
    ]
    stable, changed = np.concatenate(trials, axis=2)
    assert stable.any(axis=1).all() and changed.any(axis=1).all() and not (stable & changed).any()


def test_a_saved_certificate_for_one_rounding_is_widened():
    index = Neighbours.fit(np.float32([[100], [101], [103]]))
    certificate = get_backend(index).config.certificate
    reloaded = get_backend(pickle.loads(pickle.dumps(index))).config.certificate
    assert reloaded.scale_perturbations == certificate.scale_perturbations
    assert restore_certificate([2.0**-22], [2.0**-12], True).scale_perturbations == [2.0**-11]
    assert not restore_certificate([2.0**-22], [2.0**-8], True).can_certify


def test_exact_values_that_one_export_merges_are_not_covered():
    train, query = [[10**8 + 4], [10**8], [0]], [[10**8]]
    before, after = (
        Neighbours.fit(parse_decimals(train, [unit], np.float32)).nearest(
            parse_decimals(query, [unit], np.float32), 1
        )
        for unit in ("1e-8", "1.9e-8")
    )
    assert before.stable and (before.indices.tolist(), after.indices.tolist()) == ([[0]], [[1]])


def test_an_export_that_underflows_is_not_covered():
    train, query = [[0], [34], [100]], [[19]]
    before, after = (
        Neighbours.fit(parse_decimals(train, [unit], np.float32)).nearest(
            parse_decimals(query, [unit], np.float32), 1
        )
        for unit in ("1", "1e-46")
    )
    assert before.stable and (before.indices.tolist(), after.indices.tolist()) == ([[1]], [[0]])


def test_a_change_of_dtype_is_not_covered():
    train, query = np.float32([[1.8125 - 2**-23], [1.9375], [-4]]), np.float32([1.875])
    found = Neighbours.fit(train).nearest(query, 1)
    assert found.stable and found.indices == [0]
    assert Neighbours.fit(train.astype(float)).nearest(query.astype(float), 1).indices == [1]


def test_the_constant_test_of_a_given_scaler_is_not_covered():
    def find_nearest(factor):
        sample, train = np.array([[0, 1.125], [2, 1.125 + 2**-50]]), np.array([[0, 2], [2, 1.125]])
        scaler = Scaler.fit(sample * [1, factor], constant="drop")
        return Neighbours.fit(train * [1, factor], scaler=scaler).nearest([0, 1.125 * factor], 1)

    assert find_nearest(1).stable and find_nearest(1).indices == [0]
    assert find_nearest(1.1).indices == [1]
