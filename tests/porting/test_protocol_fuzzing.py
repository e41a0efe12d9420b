"""Both sides of the line protocol read each line, or quickly refuse it with its cause."""

import time
from contextlib import suppress
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from porting.test_protocol import ONE, THREE, WORDS, corrupt_line, draw_request

from unitfree.testing import Broken, replay
from unitfree.testing._data.source import SeededSource
from unitfree.testing._port import client, process
from unitfree.testing._protocol.messages import (
    OPERATIONS,
    MalformedLineError,
    parse_reply,
    parse_request,
    to_hex,
)
from unitfree.testing._protocol.server import serve_requests
from unitfree.testing._protocol.vectors import load_shipped_vectors
from unitfree.testing._suite.implementation import ImplementationUnderTest
from unitfree.testing._suite.properties import list_properties

VECTORS = load_shipped_vectors()
FLOAT_WORDS = st.floats().map(to_hex)
INTEGER_WORDS = (st.integers(-2, 3) | st.sampled_from([2**31, 10**18 - 1, 2**63, -(10**18) + 1])).map(str)
LIMIT_WORDS = st.builds(
    "{}={}".format, st.sampled_from(["rows", "k", "work", "height", ""]), INTEGER_WORDS | WORDS
)


def make_client(reply_line):
    """Return a client whose process answers every request with `reply_line`."""
    child = SimpleNamespace(command=["port"], send_line=lambda _: reply_line, mark_broken=Broken)
    return client.ProtocolClient(child)


@st.composite
def replace_words(draw, line):
    """Replace words by others of their type, so that most lines stay well formed and reach the arithmetic."""
    words = line.split(" ")
    for position in draw(
        st.lists(st.integers(min(1, len(words) - 1), len(words) - 1), min_size=1, max_size=3)
    ):
        words[position] = draw(FLOAT_WORDS if len(words[position]) == 16 else INTEGER_WORDS)
    return " ".join(words)


def damage_line(line):
    truncated = st.integers(0, len(line)).map(lambda length: line[:length])
    return corrupt_line(line) | replace_words(line) | truncated


def assert_is_readable(failure):
    lines = str(failure).partition("\n  reproduce:")[0].split("\n")
    assert (
        failure.cause and len(lines) == 5 and all(line.isprintable() and len(line) < 7000 for line in lines)
    )


@settings(max_examples=2 * settings().max_examples)
@given(draw_request().flatmap(lambda request: damage_line(request.to_line())))
def test_the_server_gives_a_valid_reply_or_a_reason(line):
    (reply_line,) = serve_requests([line])
    status, _, reason = reply_line.partition(" ")
    if status == "error":
        with pytest.raises(MalformedLineError):
            parse_request(line)
    else:
        assert parse_reply(reply_line, parse_request(line)).to_line() == reply_line
    assert status == "ok" or any(
        word in reason for word in ("must", "column", "query", "overflows", "follows")
    )


@settings(max_examples=2 * settings().max_examples)
@given(st.sampled_from(OPERATIONS[1:]), st.data())
def test_the_client_judges_any_reply_to_a_vector(operation, data):
    vector = data.draw(
        st.sampled_from([vector for vector in VECTORS if vector.request.operation == operation])
    )
    line = data.draw(damage_line(vector.reply.to_line()))
    failure = make_client(line)._run_vector(vector, "float64")
    if failure is not None:
        assert_is_readable(failure)
    elif operation != "distances" and vector.family != "constant":  # Those have other correct replies.
        assert (
            parse_reply(line, vector.request)[:2] == parse_reply(vector.reply.to_line(), vector.request)[:2]
        )


@given(st.lists(st.sampled_from(OPERATIONS) | LIMIT_WORDS | WORDS, max_size=3), st.booleans())
def test_the_client_reads_or_refuses_any_greeting(words, has_required_words):
    session = make_client(" ".join(["ok", *["echo", "reduce"] * has_required_words, *words]))
    if (failure := session._perform_handshake()) is not None:
        assert_is_readable(failure)
    else:
        declared = {f"{name}={limit}" for name, limit in session.limits.to_dict().items()}
        assert {*session.operations, *declared} == {
            *["echo", "reduce"] * has_required_words,
            *" ".join(words).split(),
        }


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("rows=20 rows=500", "declare the limit rows once, got 20 and 500"),
        ("rows=1e6", "got 'rows=1e6'"),
        ("neerest", "got 'neerest'"),
    ],
)
def test_a_refused_greeting_names_the_word(words, message):
    assert message in make_client(f"ok echo reduce {words}")._perform_handshake().cause


@given(
    st.sampled_from(["invariant", "exact"]),
    st.sampled_from(["ok 1 0", f"ok {ONE} {THREE}"]).flatmap(damage_line),
)
def test_the_suite_passes_only_the_correct_reply(level, line):
    reduce, nearest = client._make_suite_functions(make_client(line)._send_request, 0, OPERATIONS)
    case = {"level": level, "train": [[-1.0], [1.0]], "queries": [[1.0], [3.0]]}
    with suppress(AssertionError, Broken):
        replay("values", reduce, **case)
        pytest.fail("one reply is correct for both the queries and the training rows")
    with suppress(AssertionError, Broken):
        replay("neighbours", reduce, nearest, k=2, **case | {"queries": [[3.0]]})
        indices = [int(word) for word in line.split()[1:]]
        if indices != [1, 0]:
            pytest.fail(f"the reply {line!r} passed")


def test_long_lines_take_linear_time():
    start, count = time.process_time(), 200_000
    request = parse_request(f"within 0 2 1 {ONE} {THREE} 1 1 {ONE} 1 1 {ONE}")
    for text in " " * count, "9" * count, "0 " * count, f"{ONE} " * count, f"{10**18 - 1} " * 2:
        assert all(reply.startswith("error ") for reply in serve_requests([text, f"echo {count} 2 {text}"]))
        with pytest.raises(MalformedLineError):
            parse_reply(f"ok {text}", request)
    assert time.process_time() - start < 5


def test_the_reply_to_every_case_fits_the_limit():
    implementation = ImplementationUnderTest(np.asarray, np.asarray)
    large_properties = [prop for prop in list_properties(implementation) if "neighbours" not in prop.name][
        -5:
    ]
    generators = (generate for prop in large_properties for generate in prop.generators)
    shapes = [
        case["shape"] for generate in generators for case in generate(SeededSource("0"), implementation)
    ]
    max_value_count = max(
        max(row_count, query_count) * column_count for row_count, column_count, query_count, *_ in shapes
    )
    assert 10**6 < max_value_count < process.MAX_REPLY_BYTES / len(f" {ONE}")
