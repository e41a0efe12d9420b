"""The parsers accept exactly the lines of the specification, and parse them correctly."""

import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from unitfree.testing._protocol.messages import (
    PARAMETERS,
    PER_ROW_TABLES,
    MalformedLineError,
    Reply,
    Request,
    parse_reply,
    parse_request,
    to_float_rows,
)
from unitfree.testing._protocol.server import compute_reply, serve_requests

ONE, THREE = "3ff0000000000000", "4008000000000000"
FINITE = st.floats(allow_nan=False, allow_infinity=False)
# Almost valid words, most of which `int` or `bytes.fromhex` would accept.
LONG_WORDS = [ONE, ONE.upper(), ONE[1:], ONE + "0", "0x" + ONE[2:], "7ff" + "0" * 13, "9" * 18, "9" * 5000]
SHORT_WORDS = [
    "",
    "0",
    "1",
    "2",
    "-1",
    "+1",
    "1_0",
    "1.0",
    "١",
    "1\x0c1",
    "1\xa01",
    "\0",
    "ok",
    "refused",
    "fit",
]
WORDS = st.sampled_from(LONG_WORDS + SHORT_WORDS) | st.text(max_size=4)


@st.composite
def draw_request(draw):
    operation = draw(st.sampled_from(list(PARAMETERS)))
    integer_names, table_names = PARAMETERS[operation]
    rows = st.lists(st.tuples(*[FINITE] * draw(st.integers(1, 2))), min_size=1, max_size=3).map(to_float_rows)
    drawn_tables = {}
    for name in table_names:
        if name in PER_ROW_TABLES:
            drawn_tables[name] = to_float_rows([draw(FINITE)] for _ in drawn_tables[PER_ROW_TABLES[name]])
        else:
            drawn_tables[name] = draw(rows)
    return Request(
        operation, tuple(draw(st.integers(0, 2)) for _ in integer_names), tuple(drawn_tables.values())
    )


@st.composite
def corrupt_line(draw, line):
    words = line.split(" ")
    start = draw(st.integers(0, len(words)))
    words[start : start + draw(st.integers(0, 2))] = draw(st.lists(WORDS, max_size=2))
    return " ".join(words)


def normalise_words(line):
    """Return the words of `line` in lower case and without leading zeros."""
    return [re.sub("^-?0+$|^0+|(?<=^-)0+", "", word.lower()) for word in line.split()]


@given(draw_request())
def test_lines_round_trip_bit_for_bit(request):
    assert repr(parse_request(request.to_line())) == repr(request)
    reply = compute_reply(request)
    assert repr(parse_reply(reply.to_line() + " \r", request)) == repr(reply)


@given(FINITE)
def test_a_float_is_its_bits_with_the_sign_first(value):
    assert Reply("ok", (value,)).to_line() == f"ok {np.float64(value).view(np.uint64):016x}"


@settings(max_examples=5 * settings().max_examples)
@given(draw_request().flatmap(lambda request: corrupt_line(request.to_line())) | st.text())
def test_corrupted_request_is_an_error_or_round_trips(line):
    (reply,) = serve_requests([line])
    assert reply.isascii() and reply.isprintable() and len(reply) < 3000
    if not reply.startswith("error "):
        assert normalise_words(parse_request(line).to_line()) == normalise_words(line)


@settings(max_examples=5 * settings().max_examples)
@given(draw_request().filter(lambda request: request.tables), st.data())
def test_corrupted_reply_is_malformed_or_round_trips(request, data):
    line = data.draw(corrupt_line(compute_reply(request).to_line()))
    try:
        reply = parse_reply(line, request)
    except MalformedLineError as error:
        assert str(error).isascii() and str(error).isprintable()
    else:
        assert normalise_words(reply.to_line()) == normalise_words(line)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", "the operation must be one of hello, "),
        (f"fit -1 2 1 {ONE} {THREE}", "ddof must be 1 to 18 decimal digits"),
        (f"fit ١ 2 1 {ONE} {THREE}", "ddof must be 1 to 18 decimal digits"),
        ("fit 0 0 1", "train must have at least one row and one column, got 0 by 1"),
        (f"fit 0 {'9' * 18} 1 {ONE}", "values, but ends in row 1"),
        (f"fit 0 1 {'9' * 18} {ONE}", "values, but ends in row 0"),
        (f"fit 0 1 1 {ONE} {THREE}", "follows a complete request"),
        ("echo 1 1 1.0", "16 hex digits, zero-padded, got '1.0'"),
        ("echo 1 1 7ff8000000000000", "row 0 of values must be finite, got nan"),
        (f"reduce 0 2 1 {ONE} {THREE} 1 2 {ONE} {ONE}", "points must be 1 by 1 to match train, got 1 by 2"),
        (
            f"within 0 2 1 {ONE} {THREE} 1 1 {ONE} 2 1 {ONE} {ONE}",
            "radii must be 1 by 1 to match queries, got 2 by 1",
        ),
    ],
)
def test_server_reports_a_malformed_request_and_continues(line, message):
    error, greeting = serve_requests([line, "hello 3"])
    assert error.startswith("error ") and message in error
    assert greeting.startswith("ok echo fit reduce nearest ")


@pytest.mark.parametrize(
    ("operation", "word", "counts"),
    [("echo", ONE, [6]), ("fit 0", ONE, [0, 2, 4]), ("reduce 0", ONE, [0, 3, 6]), ("nearest 0 3", "1", [9])],
)
def test_reply_value_count_must_match_the_request(operation, word, counts):
    table_count = len(PARAMETERS[operation.split()[0]][1])
    request = parse_request(operation + (" 3 2" + f" {ONE}" * 6) * table_count)
    for count in range(12):
        if count in counts:
            assert len(parse_reply("ok" + f" {word}" * count, request).values) == count
        else:
            with pytest.raises(MalformedLineError, match=f"got {count}"):
                parse_reply("ok" + f" {word}" * count, request)
