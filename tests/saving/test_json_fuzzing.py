"""`Scaler.from_json` reads each text, or quickly refuses it with a short message that gives the cause."""

import json
import re
import time

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from unitfree import Scaler

SCALER = Scaler([1.5, -2], [0.5, 3], None, [1], [7.0], ["kg", ("a", 1), 4], "skip", True, [1, 0], [9.0, 9.0])
TEXT = SCALER.to_json()
UNCHECKED_TEXT = re.sub(r'  "checksum".*\n', "", TEXT)
TOKENS = re.findall(r'"[^"]*"|[-\w.+]+|\S', UNCHECKED_TEXT)
KEYS = sorted(set(re.findall(r'"(\w+)":', TEXT)))
# Each is one JSON value, or an extension that Python's parser accepts.
LITERALS = [
    *("null", "true", "false", "0", "-0", "1", "2.0", "NaN", "-Infinity", "1e999", "1e-999", "5e-324"),
    *(
        "1e" + "9" * 5000,
        "0." + "3" * 5000,
        "9" * 400,
        "9" * 5000,
        '"\\ud800"',
        '"\\u001b[2J"',
        f'"{"x" * 5000}"',
    ),
    *("[" * depth + "]" * depth for depth in (1, 2, 400, 2000, 200_000)),
    *('{"a":' * depth + "0" + "}" * depth for depth in (1, 2000)),
    str([0] * 5000),
]
VALUES = st.sampled_from(LITERALS) | st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3),
    lambda values: st.lists(values, max_size=2) | st.dictionaries(st.sampled_from(KEYS), values, max_size=3),
    max_leaves=4,
).map(json.dumps)
# A cause says what was required. Python's own messages, such as "int too large to convert", do not.
CAUSE = re.compile("Cannot load the scaler: .*(must |not valid JSON|checksum does not|cannot represent)")


def assert_read_or_refused(text):
    try:
        scaler = Scaler.from_json(text)
    except ValueError as error:
        assert CAUSE.match(str(error)) and str(error).isprintable() and len(str(error)) < 500
        return None
    assert Scaler.from_json(scaler.to_json()) == scaler
    return scaler


@settings(max_examples=2 * settings().max_examples)
@given(st.data())
def test_any_value_under_any_key(data):
    tokens = TOKENS.copy()
    positions = [i + 1 for i, token in enumerate(tokens) if token == ":" and tokens[i + 1] != "["]
    for position in data.draw(st.lists(st.sampled_from(positions), min_size=1, max_size=2)):
        tokens[position] = data.draw(VALUES)
    assert_read_or_refused(" ".join(tokens))


@settings(max_examples=2 * settings().max_examples)
@given(st.integers(0, len(TOKENS)), st.integers(0, 4), st.lists(st.sampled_from(TOKENS) | VALUES, max_size=4))
def test_any_tokens_at_any_position(start, length, replacement):
    assert_read_or_refused(" ".join([*TOKENS[:start], *replacement, *TOKENS[start + length :]]))


@given(st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-32"]), st.binary(max_size=3), st.data())
def test_corrupted_or_truncated_bytes_never_give_another_scaler(encoding, replacement, data):
    encoded = TEXT.encode(encoding)
    start = data.draw(st.integers(0, len(encoded)))
    stop = data.draw(st.sampled_from([start, start + 1, len(encoded)]))
    assert assert_read_or_refused(encoded[:start] + replacement + encoded[stop:]) in (None, SCALER)


@given(st.sampled_from(KEYS), VALUES)
def test_a_duplicate_key_is_refused(key, value):
    assert assert_read_or_refused(TEXT.replace(f'"{key}":', f'"{key}": {value}, "{key}":', 1)) is None


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("1.5", "9" * 400, '"mu" of column 0 must be within the range of float64'),
        ("1.5", "9" * 5000, "an integer must have at most 4300 digits, got 5000"),
        ("1.5", "1e999", '"mu" of column 0 must be within the range of float64'),
        ('"kg"', "[" * 2000 + "]" * 2000, "must not be nested so deeply"),
        ('"version": 2', '"version": true', '"version" must be 1 or 2, got True'),
        ('"mu"', '"mu": 1, "mu"', "unique keys, got 'mu' more than once"),
    ],
    ids=lambda value: value[:20],
)
def test_the_message_gives_the_cause(old, new, message):
    with pytest.raises(ValueError, match=message):
        Scaler.from_json(UNCHECKED_TEXT.replace(old, new, 1))


def test_text_that_was_decoded_with_its_byte_order_mark_is_read():
    assert Scaler.from_json(TEXT.encode("utf-8-sig").decode("utf-8")) == SCALER


def test_bytes_in_another_encoding_are_refused():
    with pytest.raises(ValueError, match="must be encoded in UTF-8, UTF-16 or UTF-32"):
        Scaler.from_json(UNCHECKED_TEXT.replace("kg", "µg").encode("latin-1"))


def test_large_texts_take_linear_time():
    count = 4000
    texts = [
        Scaler(
            np.zeros(count), np.ones(count), None, range(count), np.zeros(count), range(2 * count)
        ).to_json(),
        "{" + "".join(f'"{index}": 0,' for index in range(12 * count)) + '"0": 0}',
        *(UNCHECKED_TEXT.replace("1.5", prefix + "9" * 10**6) for prefix in ("", "0.", "1e", "1e-")),
    ]
    start = time.process_time()
    outcomes = [assert_read_or_refused(text) is not None for text in texts]
    assert outcomes == [True, False, False, True, False, True]
    assert time.process_time() - start < 5
