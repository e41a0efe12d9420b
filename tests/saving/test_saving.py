"""Saved scalers and pickles. The files in kept/ represent users' files: never regenerate them."""

import json
import pickle
import random
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from saving.loaders import reload_via_buffers, reload_via_memory_map, reload_via_skops

from unitfree import Classifier, Moments, Neighbours, Regressor, Scaler
from unitfree.sklearn import StandardScaler

RELEASED_FILES = Path(__file__).with_name("kept")
FORMAT_1_TEXT = (RELEASED_FILES / "scaler-format-1.json").read_text()
FORMAT_2_TEXT = (RELEASED_FILES / "scaler-format-2.json").read_text()
TRAIN = pd.DataFrame({"kg": [1.0, 2.0, 0.1], "batch": 7, "µm": np.float32([100, 130, 90]), 4: [0, 1, 1]})


def edit_json(mutate, text=FORMAT_1_TEXT):
    document = json.loads(text)
    del document["checksum"]
    mutate(document)
    return json.dumps(document)


def test_any_float_round_trips():
    numbers = np.random.default_rng(3).integers(2**64, size=2000, dtype=np.uint64).view(float)
    mu = np.append(numbers[np.isfinite(numbers)], [5e-324, np.finfo(float).max, -0.0])
    scaler = Scaler(mu, np.where(mu == 0, 1, abs(mu)))
    loaded = Scaler.from_json(scaler.to_json())
    assert (loaded.mu.tobytes(), loaded.sigma.tobytes()) == (mu.tobytes(), scaler.sigma.tobytes())


@pytest.mark.parametrize("names", [None, ["a", 'é"\n', ""], [2, "2", 0.5], [("a", 1), ("a", 2), ("b", 1)]])
def test_names_dropped_columns_and_options_round_trip(names):
    scaler = Scaler([0.1], [0.3], [2**-22], [0, 2], [np.nan, -7.5], names, "skip")
    assert Scaler.from_json(scaler.to_json()) == scaler


def test_a_name_that_json_cannot_represent_raises():
    with pytest.raises(ValueError, match=r"column name Timestamp.*strings or numbers"):
        Scaler([0], [1], names=[pd.Timestamp("2020")]).to_json()


def test_format_1_is_still_read_and_written():
    scaler = Scaler.fit(TRAIN, constant="drop")
    assert Scaler.from_json(FORMAT_1_TEXT) == scaler
    assert scaler.to_json() == FORMAT_1_TEXT


def test_format_2_is_read_and_written():
    scaler = Scaler.fit(TRAIN, constant="zero", scale=["kg", "batch", "µm"], centre=False)
    assert Scaler.from_json(FORMAT_2_TEXT) == scaler
    assert scaler.to_json() == FORMAT_2_TEXT


@pytest.mark.parametrize(
    ("options", "version"),
    [
        ({"constant": "zero", "ddof": 1, "sample_weight": [0.5, 1, 2]}, 1),
        ({"scale": [0]}, 2),
        ({"centre": False}, 2),
        ({"ddof": 2}, 2),
    ],
)
def test_the_oldest_format_that_represents_a_scaler_is_written(options, version):
    scaler = Scaler.fit(TRAIN[["kg", "µm"]], **options)
    assert json.loads(scaler.to_json())["version"] == version
    assert Scaler.from_json(scaler.to_json()) == scaler


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_formatter_may_reformat_the_file(encoding):
    text = json.dumps(json.loads(FORMAT_1_TEXT), sort_keys=True, indent="\t", ensure_ascii=False)
    reformatted = (
        text.replace("7.0", "7")
        .replace(": 4,", ": 4.0,")
        .replace(": 1\n", ": 1.0\n")
        .replace("\n", "\r\n")
        .encode(encoding)
    )
    assert Scaler.from_json(reformatted) == Scaler.from_json(FORMAT_1_TEXT)


def test_a_large_number_may_be_formatted_as_in_javascript():
    scaler = Scaler([1.2345678901234567e20], [1])
    text = scaler.to_json().replace("1.2345678901234567e+20", "123456789012345670000")
    assert "e+20" not in text
    assert Scaler.from_json(text) == scaler


def test_every_truncation_raises():
    for length in range(len(FORMAT_1_TEXT.rstrip())):
        with pytest.raises(ValueError, match="not valid JSON"):
            Scaler.from_json(FORMAT_1_TEXT[:length])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (FORMAT_1_TEXT.replace('"version": 1', '"version": 3'), "1 or 2, got 3.*upgrade"),
        (FORMAT_1_TEXT.replace("7.0", "8.0"), "changed after it was saved"),
        (FORMAT_1_TEXT.replace('"kg"', '"g"'), "changed after it was saved"),
        (FORMAT_1_TEXT.replace('"raise"', '"skip"'), "changed after it was saved"),
        (FORMAT_1_TEXT.replace('"mu"', '"mu": 0, "mu"'), "unique keys"),
        (FORMAT_2_TEXT.replace('"version": 2', '"version": 1'), "column 0 must have the keys"),
        (FORMAT_2_TEXT.replace("false", "true"), "changed after it was saved"),
        (FORMAT_2_TEXT.replace(', "zeroed": true', ""), "changed after it was saved"),
        (
            edit_json(lambda document: document["columns"][3].update(standardised=0), FORMAT_2_TEXT),
            "must be true or false",
        ),
        (
            edit_json(lambda document: document["columns"][0].update(condition=0.5), FORMAT_2_TEXT),
            "condition.* >= 1",
        ),
        (
            edit_json(lambda document: document["columns"].append({"name": 5, "constant": 1}), FORMAT_2_TEXT),
            "only some",
        ),
        ("[1, 2]", 'object with "format"'),
        ("scaler.json", "not a path"),
        ("[" * 100_000, "Cannot load"),
        (edit_json(lambda document: document.update(columns=[])), "one object for each column"),
        (edit_json(lambda document: document.update(missing="drop")), "missing must be .*got 'drop'"),
        (edit_json(lambda document: document["columns"][2].pop("sigma")), "column 2 must have the keys"),
        (edit_json(lambda document: document["columns"][2].update(sigma=0)), "sigma.* > 0"),
        (edit_json(lambda document: document["columns"][2].update(mu="1")), "column 2 must be a number"),
        (edit_json(lambda document: document["columns"][2].update(mu=np.nan)), "mu.* finite"),
        (edit_json(lambda document: document["columns"][2].update(name="kg")), "names must be unique"),
    ],
    ids=lambda value: value[-25:],
)
def test_a_corrupt_or_newer_file_raises_with_the_cause(text, message):
    with pytest.raises(ValueError, match=message):
        Scaler.from_json(text)


def test_a_path_argument_raises():
    with pytest.raises(TypeError, match="read_bytes"):
        Scaler.from_json(RELEASED_FILES / "scaler-format-1.json")


def test_a_deliberate_edit_is_accepted_without_the_checksum():
    assert Scaler.from_json(edit_json(lambda document: document["columns"][0].update(mu=5))).mu[0] == 5


def try_load(text):
    try:
        return Scaler.from_json(text)
    except ValueError as error:
        assert str(error).startswith("Cannot load the scaler: ")
        return None


@pytest.mark.parametrize("text", [FORMAT_1_TEXT, FORMAT_2_TEXT], ids=["1", "2"])
def test_random_corruption_never_loads_as_another_scaler(text):
    rng, outcomes = random.Random(4), set()
    for _ in range(5000):
        corrupted, offset = bytearray(text.encode()), rng.randrange(len(text))
        corrupted[offset : offset + rng.randrange(4)] = rng.choices(
            b'0123456789-.e",:[]{} \xff', k=rng.randrange(3)
        )
        outcomes.add(try_load(bytes(corrupted)))
    assert outcomes == {None, Scaler.from_json(text)}


def test_any_value_under_any_key_raises_or_gives_a_valid_scaler():
    values = [
        None,
        True,
        -1,
        0,
        2,
        10**400,
        1e-320,
        np.inf,
        np.nan,
        "",
        "skip",
        [],
        [[1]],
        [{}],
        {},
        {"a": 1},
    ]
    rng, loaded = random.Random(5), []

    def mutate_document(document):
        for json_object in rng.choices([document, *document["columns"]], k=rng.randint(1, 2)):
            json_object[rng.choice([*json_object, "constant"])] = rng.choice(values)

    for _ in range(3000):
        loaded.append(try_load(edit_json(mutate_document, rng.choice([FORMAT_1_TEXT, FORMAT_2_TEXT]))))
    assert None in loaded and any(loaded)
    assert all(Scaler.from_json(scaler.to_json()) == scaler for scaler in filter(None, loaded))


@pytest.mark.parametrize("reload", [reload_via_memory_map, reload_via_buffers, reload_via_skops])
def test_a_loaded_scaler_or_moments_is_frozen_and_outlives_its_source(reload, tmp_path):
    moments = Moments.of(TRAIN, sample_weight=[0.1, 1, 1e-300])
    scaler = Scaler.from_moments(moments, constant="zero", scale=[0, 1], centre=False)
    estimator = StandardScaler(constant="drop").fit(TRAIN.to_numpy())
    standardised = scaler.transform(TRAIN)
    loaded_moments, loaded, loaded_estimator = reload((moments, scaler, estimator), tmp_path / "saved")
    assert (loaded_moments + moments, loaded) == (moments + moments, scaler)
    assert loaded.transform(TRAIN).equals(standardised)
    assert np.array_equal(loaded_estimator.partial_fit(TRAIN).transform(TRAIN), estimator.transform(TRAIN))
    for array in loaded.mu, loaded.sigma, loaded.constants, loaded.standardised, loaded.condition:
        with pytest.raises(ValueError, match="WRITEABLE"):
            array.flags.writeable = True


def fit_objects():
    return (
        Moments.of(TRAIN),
        Scaler.fit(TRAIN, constant="drop"),
        Neighbours.fit(TRAIN, constant="drop"),
        Classifier.fit(TRAIN, ["b", "a", "b"], 2, "distance", constant="drop"),
        Regressor.fit(TRAIN, [1.5, 2, 4], 2, constant="drop"),
    )


def compute_results(moments, scaler, index, classifier, regressor):
    queries = (TRAIN * 1.1).iloc[:, ::-1]
    neighbours = index.nearest(queries, 3)
    arrays = *vars(neighbours).values(), classifier.predict_proba(queries), regressor.predict(queries)
    return moments, scaler, classifier.predict(queries).tolist(), [array.tobytes() for array in arrays]


@pytest.mark.parametrize("protocol", range(2, pickle.HIGHEST_PROTOCOL + 1))
def test_unpickled_objects_give_the_same_results(protocol):
    assert compute_results(*pickle.loads(pickle.dumps(fit_objects(), protocol))) == compute_results(
        *fit_objects()
    )


def test_pickles_of_release_0_1_still_load():
    assert compute_results(
        *pickle.loads((RELEASED_FILES / "fitted-0.1.pickle").read_bytes())
    ) == compute_results(*fit_objects())
