"""Reads and writes a scaler's JSON format, which docs/saving.md specifies."""

import hashlib
import json
import math
import sys
from collections import Counter
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from .._input.parameters import ScalerParameters, bound_condition_number

_FORMAT = "unitfree.Scaler"
_KEPT_KEYS, _DROPPED_KEYS = ("mu", "sigma", "resolution"), ("constant",)
# The optional keys of version 2, by a column's required keys. They are written only with a non-default value.
_OPTIONAL_KEYS = frozendict({_KEPT_KEYS: ("standardised", "condition"), _DROPPED_KEYS: ("zeroed",)})
_BOOLEAN_KEYS = ("standardised", "zeroed")
_EXCERPT_LENGTH = 200


def serialise_scaler(scaler: ScalerParameters) -> str:
    """Return `scaler` as JSON, in the oldest format version that can represent it."""
    columns = _encode_columns(scaler)
    version = 2 if any(map(_get_optional_items, columns)) else 1
    checksum = _compute_checksum(scaler.missing, columns)
    fields = {"format": _FORMAT, "version": version, "missing": scaler.missing, "checksum": checksum}
    header = json.dumps(fields, indent=2)
    lines = ",\n    ".join(json.dumps(column, allow_nan=False) for column in columns)
    return f'{header[:-2]},\n  "columns": [\n    {lines}\n  ]\n}}\n'


def parse_scaler[T](text: str | bytes, constructor: Callable[..., T]) -> T:
    """Call `constructor` with the fields in `text`, and report its errors as errors of the file."""
    if not isinstance(text, str | bytes | bytearray):
        raise TypeError(
            f"text must be str or bytes, got {type(text).__name__}. "
            "Pass the file's contents: path.read_bytes()."
        )
    if isinstance(text, str):
        text = text.removeprefix("\ufeff")  # `read_text` keeps the byte order mark that some editors write.
    try:
        document = json.loads(text, parse_int=_parse_integer, object_pairs_hook=_reject_duplicate_keys)
        return constructor(*_decode_fields(document))
    except json.JSONDecodeError as error:
        reason = f"text is not valid JSON ({error}). Pass the complete output of to_json, not a path."
    except UnicodeDecodeError as error:
        reason = f"text must be encoded in UTF-8, UTF-16 or UTF-32 ({error}). Save the file as UTF-8."
    except RecursionError:
        reason = "arrays and objects must not be nested so deeply. Pass the output of to_json."
    except ValueError as error:
        reason = str(error)
    if len(reason) > 2 * _EXCERPT_LENGTH:  # It quotes a long value, between the cause and the remedy.
        reason = f"{reason[:_EXCERPT_LENGTH]} … {reason[-_EXCERPT_LENGTH:]}"
    raise ValueError(f"Cannot load the scaler: {reason}")


def _parse_integer(literal: str) -> int:
    try:
        return int(literal)
    except ValueError:
        limit, digit_count = sys.get_int_max_str_digits(), len(literal.lstrip("-"))
        raise ValueError(f"an integer must have at most {limit} digits, got {digit_count}.") from None


def _encode_columns(scaler: ScalerParameters) -> list[dict[str, Any]]:
    kept_values = np.array((scaler.mu, scaler.sigma, scaler.resolution)).T.tolist()
    columns = [dict(zip(_KEPT_KEYS, values, strict=True)) for values in kept_values]
    for index in np.flatnonzero(~scaler.standardised):
        columns[index]["standardised"] = False
    for index in np.flatnonzero(scaler.condition > bound_condition_number(scaler.mu, scaler.sigma)):
        columns[index]["condition"] = float(scaler.condition[index])
    for input_index, constant in zip(scaler.dropped, scaler.constants.tolist(), strict=True):
        columns.insert(input_index, {"constant": None if math.isnan(constant) else constant})
        if scaler.zeroed:
            columns[input_index]["zeroed"] = True
    if scaler.names is None:
        return columns
    names = map(_normalise_name, scaler.names)
    return [{"name": name, **column} for name, column in zip(names, columns, strict=True)]


def _get_optional_items(column: dict[str, Any]) -> list[tuple[str, Any]]:
    return [(key, column[key]) for keys in _OPTIONAL_KEYS.values() for key in keys if key in column]


def _decode_fields(document: Any) -> tuple[Any, ...]:
    """Validate the parsed JSON `document`, and return the positional arguments of `Scaler`."""
    if not isinstance(document, dict) or document.get("format") != _FORMAT:
        raise ValueError(f'text must be an object with "format": "{_FORMAT}". Pass the output of to_json.')
    if (version := document.get("version")) not in (1, 2) or version is True:
        raise ValueError(
            f'"version" must be 1 or 2, got {version!r}. If a newer release wrote it, upgrade unitfree.'
        )
    _check_keys("the top level", document.keys() - {"checksum"}, {"format", "version", "missing", "columns"})
    columns = document["columns"]
    if not (isinstance(columns, list) and columns and all(isinstance(column, dict) for column in columns)):
        raise ValueError('"columns" must be a list with one object for each column.')
    name_key = {"name"} & set().union(*columns)  # required of every column if any has it
    for index, column in enumerate(columns):
        required = _DROPPED_KEYS if "constant" in column else _KEPT_KEYS
        optional = _OPTIONAL_KEYS[required] if version == 2 else ()
        _check_keys(f"column {index}", column.keys() - optional, {*required, *name_key})
        for key in column.keys() - name_key:
            column[key] = _decode_value(index, key, column[key])
    if "checksum" in document and document["checksum"] != _compute_checksum(document["missing"], columns):
        raise ValueError(
            "the checksum does not match, so a value was changed after it was saved. "
            'Restore the file or, if the edit is intended, delete its "checksum" line.'
        )
    dropped = [index for index, column in enumerate(columns) if "constant" in column]
    kept = [column for column in columns if "constant" not in column]
    zeroed = {columns[index].get("zeroed", False) for index in dropped}
    if len(zeroed) > 1:
        raise ValueError('"zeroed" must be true on all constant columns or on none, got it on only some.')
    return (
        *([column[key] for column in kept] for key in _KEPT_KEYS),
        dropped,
        [columns[index]["constant"] for index in dropped],
        [_normalise_name(column["name"]) for column in columns] if name_key else None,
        document["missing"],
        True in zeroed,
        [column.get("standardised", True) for column in kept],
        [column.get("condition", 1.0) for column in kept],
    )


def _decode_value(column_index: int, key: str, value: object) -> object:
    if key in _BOOLEAN_KEYS:
        if isinstance(value, bool):
            return value
    elif isinstance(value, int | float) and not isinstance(value, bool):
        if abs(value) > sys.float_info.max:
            raise ValueError(
                f'"{key}" of column {column_index} must be within the range of float64, got {value}.'
            )
        return float(value)  # other writers format a large float as a rounded integer
    elif key == "constant" and value is None:
        return None
    expected = "true or false" if key in _BOOLEAN_KEYS else "a number"
    raise ValueError(f'"{key}" of column {column_index} must be {expected}, got {value!r}.')


def _check_keys(location: str, actual: set[str], expected: set[str]) -> None:
    if actual != expected:
        raise ValueError(f"{location} must have the keys {sorted(expected)}, got {sorted(actual)}.")


def _reject_duplicate_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(dict(pairs)) < len(pairs):
        ((key, _),) = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"an object must have unique keys, got {key!r} more than once.")
    return dict(pairs)


def _normalise_name(name: object) -> Hashable:
    """Return the column `name` in a form that survives JSON. A list becomes a tuple, as in a MultiIndex."""
    if isinstance(name, tuple | list):
        return tuple(map(_normalise_name, name))
    if isinstance(name, np.integer) or (isinstance(name, float) and name.is_integer()):
        return int(name)  # 2.0 and 2 are the same name, in Python and in JSON
    if isinstance(name, str | int) or (isinstance(name, float) and math.isfinite(name)):
        return name
    raise ValueError(
        f"JSON cannot represent the column name {name!r}. Name the columns with strings or numbers."
    )


def _compute_checksum(missing: object, columns: list[dict[str, Any]]) -> str:
    """Hash the values and not their text, so that a formatter may rewrite 2.0 as 2 or reorder keys."""
    numeric_keys = _KEPT_KEYS + _DROPPED_KEYS
    values = [
        [
            _normalise_name(column.get("name", "")),
            *(None if column.get(key) is None else (column[key] + 0.0).hex() for key in numeric_keys),
            *_get_optional_items(column),
        ]
        for column in columns
    ]
    return hashlib.sha256(json.dumps([missing, values]).encode()).hexdigest()[:16]
