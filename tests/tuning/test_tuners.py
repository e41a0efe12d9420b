"""`tune_classifier` and `tune_regressor`: their invariance, their choices and their errors."""

import doctest
import pickle

import dask.array as da
import joblib
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from unitfree import Classifier, Regressor, Scaler, TuningResult, tune_classifier, tune_regressor
from unitfree._runtime import threads
from unitfree._tuning import sampling
from unitfree._tuning.importance import ImportanceLearner, round_to_grid
from unitfree._tuning.targets import read_target_vectors
from unitfree._tuning_queries import get_measured_rows
from unitfree.sklearn import KNeighborsClassifierCV, KNeighborsRegressorCV

FEW_EXAMPLES = settings(max_examples=settings().max_examples // 20)


def make_table(row_count=150, column_count=4, seed=0):
    """Return a table whose target depends strongly on column 0 and weakly on column 1."""
    rng = np.random.default_rng(seed)
    train = rng.normal(size=(row_count, column_count))
    return train, 3 * train[:, 0] + train[:, 1] + 0.3 * rng.normal(size=row_count)


def make_mixed_frame(seed, row_count=120):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "kg": rng.integers(10, 40, row_count) / 10,
            "mm": np.where(rng.random(row_count) < 0.1, np.nan, rng.lognormal(size=row_count)),
            "colour": pd.Categorical(rng.choice(["red", "green", "blue"], row_count)),
            "size": pd.Categorical.from_codes(rng.integers(3, size=row_count), ["S", "M", "L"], ordered=True),
            "sold": np.datetime64("2020-01-01", "ms") + rng.integers(900, size=row_count).astype("m8[D]"),
            "shop": rng.integers(6, size=row_count),
        }
    )
    values = 2 * frame["kg"] + (frame["colour"] == "red") + rng.normal(size=row_count) / 3
    return frame, values.to_numpy().round(1)


def get_tuned_options(result):
    return {name: value for name, value in result.options.items() if name != "sample_weight"}


@pytest.fixture
def small_sample(monkeypatch):
    monkeypatch.setattr(sampling, "MAX_SAMPLE_SIZE", 100)


@st.composite
def draw_cases(draw):
    """Draw a tuner, a frame with duplicate rows, its targets, its options, and a sample size."""
    frame, values = make_mixed_frame(draw(st.integers(0, 2**32)))
    rows = np.r_[:120, :15]
    options = {
        "missing": "skip",
        "constraints": draw(
            st.sampled_from([None, {"shop": "different"}, {"sold": "less"}, {"shop": "equal"}])
        ),
    }
    if draw(st.booleans()):
        options["sample_weight"] = np.arange(len(rows)) % 4 / 3
    tune, targets = draw(st.sampled_from([(tune_regressor, values), (tune_classifier, values > 5)]))
    return (
        tune,
        frame.iloc[rows].reset_index(drop=True),
        targets[rows],
        options,
        draw(st.sampled_from([100, 4096])),
    )


@FEW_EXAMPLES
@given(draw_cases(), st.randoms())
def test_row_order_container_and_threads_change_no_bit(case, random):
    tune, frame, targets, options, sample_size = case
    order = random.sample(range(len(frame)), len(frame))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sampling, "MAX_SAMPLE_SIZE", sample_size)
        expected = tune(frame, targets, **options)
        if "sample_weight" in options:
            options["sample_weight"] = options["sample_weight"][order]
        shuffled = pl.from_pandas(frame.iloc[order]).cast({"size": pl.Enum(["S", "M", "L"])})
        patch.setattr(threads, "_NANOSECONDS_PER_THREAD", 1)
        patch.setenv("UNITFREE_THREADS", "3")
        actual = tune(shuffled, targets[order].tolist(), **options)
    assert get_tuned_options(actual) == get_tuned_options(expected)
    assert isinstance(actual.to_frame(), pl.DataFrame)
    pd.testing.assert_frame_equal(actual.to_frame("pandas"), expected.to_frame(), check_exact=True)


@FEW_EXAMPLES
@given(draw_cases(), st.floats(1e-6, 1e6), st.floats(-300, 300))
def test_units_change_no_option(case, factor, offset):
    tune, frame, targets, options, sample_size = case
    converted = frame.assign(
        kg=frame["kg"] * 1.8 + offset, mm=frame["mm"] * factor, sold=frame["sold"].dt.as_unit("ns")
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sampling, "MAX_SAMPLE_SIZE", sample_size)
        expected = tune(frame, targets, **options)
        actual = tune(
            converted, targets if tune is tune_classifier else (targets + offset) * factor, **options
        )
    assert get_tuned_options(actual) == get_tuned_options(expected)
    np.testing.assert_allclose(actual.to_frame()["score"], expected.to_frame()["score"], atol=1e-9)


def test_row_order_changes_no_bit_if_an_outlier_hides_the_other_values():
    train, values = make_table(column_count=2)
    train[0] = 1e19, 1e15
    forward, backward = (tune_classifier(train[::step], values[::step] > 0) for step in (1, -1))
    assert forward.options == backward.options and forward.options["ranked"]
    pd.testing.assert_frame_equal(forward.to_frame(), backward.to_frame(), check_exact=True)


def test_the_options_refit_the_model_and_the_score_is_its_own():
    frame, values = make_mixed_frame(0)
    result = pickle.loads(pickle.dumps(tune_regressor(frame, values, missing="skip")))
    predictions = Regressor.fit(frame, values, **result.options).predict_others()
    assert predictions.tobytes() == result.model.predict_others().tobytes()
    assert result.score == pytest.approx(1 - ((predictions - values) ** 2).mean() / values.var(), abs=1e-12)
    importance = result.options["importance"]
    assert importance["kg"] == 1 and importance["colour"] > max(importance["shop"], importance["sold"])
    (selected,) = result.to_frame().query("selected").to_dict("records")
    assert selected["learned"] and selected["score"] == result.score
    assert all(selected[name] == result.options[name] for name in ("k", "weights", "metric", "ranked"))


def test_the_score_of_a_classifier_is_its_weighted_brier_skill():
    train, values = make_table()
    labels = np.digitize(values, [-1, 4])
    result = tune_classifier(train, labels, class_weight="balanced")
    errors = Classifier.fit(train, labels, **result.options).predict_proba_others() - np.eye(3)[labels]
    loss = np.average((errors**2).sum(axis=1), weights=1 / np.bincount(labels)[labels])
    assert result.score == pytest.approx(1 - loss / (2 / 3), abs=1e-6)  # the score's weights are float32


def test_a_stream_is_read_once():
    train, values = make_table(40)
    table = pa.table(dict(zip("abcd", train.T, strict=True)))
    expected, result = tune_regressor(table, values), tune_regressor(table.to_reader(), values)
    assert result.options == expected.options
    assert isinstance(result.model.voters(train[:1]).to_frame(), pa.Table)
    assert KNeighborsRegressorCV().fit(table.to_reader(), values).best_score_ == expected.score


def test_a_loaded_result_owns_its_scores(tmp_path):
    result, estimator = tune_regressor(*make_table(20)), KNeighborsRegressorCV().fit(*make_table(20))
    joblib.dump((result, estimator), path := tmp_path / "tuned")
    loaded_result, loaded_estimator = joblib.load(path, mmap_mode="r+")
    with path.open("r+b") as file:
        file.write(bytes(path.stat().st_size))
    assert loaded_result.to_frame().equals(result.to_frame())
    assert pd.DataFrame(loaded_estimator.cv_results_).equals(result.to_frame())


def test_given_options_stay_fixed():
    train, values = make_table()
    fixed = {"k": 70, "weights": "distance", "metric": "manhattan", "ranked": [1], "importance": [1, 2, 3, 4]}
    result = tune_regressor(train, values, **fixed)
    assert result.options == fixed and len(result.to_frame()) == 1


def test_a_mapping_fixes_only_the_importances_that_it_lists():
    train, values = make_table(column_count=5)
    frame = pd.DataFrame(train, columns=list("abcde")).assign(id="text", other="text")
    result = tune_regressor(frame, values, importance={"id": 0, 1: 7}, columns=[*"abcde", "id"])
    importance = result.options["importance"]
    assert (importance["id"], importance["b"]) == (0, 7)
    assert importance["a"] > 7 > max(importance[name] for name in "cde")


def test_importances_undo_the_units_of_columns_that_are_not_standardised():
    train, values = make_table()
    train *= [1e-3, 1, 1e3, 1]
    for options in {"scale": False}, {"scaler": Scaler([0] * 4, [1] * 4)}:
        result = tune_regressor(train, values, **options)
        assert result.score > 0.9 and not result.to_frame()["ranked"].any()


def test_mahalanobis_distance_takes_columns_with_equal_ranks():
    x = np.linspace(1, 9, 60)
    assert (
        tune_regressor(np.column_stack([x, x**2]), np.sin(x), metric="mahalanobis").options["ranked"] is False
    )


def test_mahalanobis_distance_keeps_equal_importance():
    assert "importance" not in tune_regressor(*make_table(), metric="mahalanobis").options


def test_an_outlier_selects_ranks():
    train, values = make_table()
    train[0, 0] = 999999
    result = tune_regressor(train, values)
    assert result.options["ranked"] is True and result.score > 0.85


@pytest.mark.parametrize(("row_count", "column_count"), [(30, 5), (30, 40), (100, 20)])
def test_noise_falls_back_on_equal_importance(row_count, column_count):
    rng = np.random.default_rng(0)
    results = [
        tune_regressor(rng.normal(size=(row_count, column_count)), rng.normal(size=row_count))
        for _ in range(5)
    ]
    assert sum("importance" in result.options for result in results) <= 1
    learned_scores = [result.to_frame().query("learned")["score"].max() for result in results]
    assert np.mean(learned_scores) > np.mean(
        [result.score for result in results]
    )  # the overfit that was rejected


def test_a_signal_is_found_among_many_noise_columns():
    importance = tune_regressor(*make_table(200, 40)).options["importance"]
    assert importance[0] == 1 and np.median(list(importance.values())) < 0.05


def test_constraints_apply_to_the_score_and_to_the_importances():
    """Column 2 identifies the patient, whose offset dominates the target but not for a new patient."""
    rng = np.random.default_rng(0)
    patients, signal = np.arange(300) % 30, rng.normal(size=300)
    train = np.column_stack([patients, signal, rng.normal(size=30)[patients], rng.normal(size=300)])
    values = signal + 1.5 * rng.normal(size=30)[patients]
    leaky = tune_regressor(train, values, importance={0: 0})
    honest = tune_regressor(train, values, constraints={0: "different"})
    assert leaky.score > 0.8 > 0.5 > honest.score
    assert leaky.options["importance"][2] == 1
    learner = ImportanceLearner(get_measured_rows(honest.model), read_target_vectors(honest.model), {})
    sample = sampling.draw_sample(get_measured_rows(honest.model), read_target_vectors(honest.model))
    assert learner.learn_importances(sample, True)[1] == 1


def test_rows_without_an_eligible_neighbour_are_not_scored():
    train, values = make_table()
    result = tune_regressor(train, values, constraints={3: "less"}, unmatched="missing")
    predictions = result.model.predict_others()
    assert predictions.mask.sum() == 1
    expected = 1 - ((predictions - values) ** 2).mean() / values[~predictions.mask].var()
    assert result.score == pytest.approx(expected, abs=1e-12)


@pytest.mark.usefixtures("small_sample")
def test_a_sample_has_every_row_of_a_rare_class_at_its_true_share():
    labels = np.arange(3000) < 12
    model = Classifier.fit(make_table(3000)[0], labels)
    sample = sampling.draw_sample(get_measured_rows(model), read_target_vectors(model))
    assert (len(sample.rows), labels[sample.rows].sum()) == (100, 12)
    assert np.average(labels[sample.rows], weights=sample.weights) == pytest.approx(12 / 3000, rel=0.3)


@pytest.mark.usefixtures("small_sample")
def test_a_sample_keeps_the_rows_of_small_strata_together():
    train, values = make_table(3000)
    train[:, 3] = np.arange(3000) // 20
    values += np.random.default_rng(1).normal(size=150).repeat(20) * 5
    importance = tune_regressor(train, values, constraints={3: "equal"}).options["importance"]
    assert importance[0] == 1 and importance[2] < 0.3


@pytest.mark.usefixtures("small_sample")
def test_duplicate_rows_are_sampled_independently():
    train = np.tile([[0, 0], [0, 1], [1, 0], [1, 1]], (500, 1))
    values = train[:, 0] + np.arange(2000) // 4 % 2
    assert tune_regressor(train, values).score == pytest.approx(0.5, abs=0.1)


def test_many_classes_are_tuned():
    train, _ = make_table(400)
    assert tune_classifier(train, train[:, 0].argsort().argsort() // 8).options["importance"][0] == 1


def test_progress_counts_every_trial(capsys):
    tune_regressor(*make_table(30), progress=True)
    assert "7/7" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("importance", "expected"),
    [(0, 0), (1, 1), (0.83, 1), (0.82, 0.68), (0.123, 0.15), (0.122, 0.1), (3e-300, 3.3e-300)],
)
def test_importances_round_to_the_e6_series(importance, expected):
    assert round_to_grid(importance) == expected


TRAIN, VALUES = make_table(10)


@pytest.mark.parametrize(
    ("tune", "train", "targets", "options", "message"),
    [
        (tune_classifier, TRAIN, ["a"] * 10, {}, r"at least two classes.*one class \('a'\)"),
        (tune_classifier, TRAIN, VALUES > 0, {"class_weight": {True: 0}}, "at least two classes"),
        (tune_regressor, TRAIN, [2.5] * 10, {}, "values must vary.*constant 2.5"),
        (tune_regressor, TRAIN[:2], VALUES[:2], {}, "at least 3 training rows.*got 2"),
        (tune_regressor, TRAIN, VALUES, {"sample_weight": [-1] + [1] * 9}, "sample_weight"),
        (tune_regressor, TRAIN, VALUES, {"sample_weight": [0] * 10}, "sample_weight is zero"),
        (tune_regressor, TRAIN, VALUES, {"k": 10}, "k must be <= 9"),
        (tune_regressor, TRAIN, VALUES, {"weights": "inverse"}, "weights must be"),
        (tune_regressor, TRAIN, VALUES, {"constraints": {0: "equal"}}, "No training row has an eligible"),
        (tune_regressor, pd.DataFrame(TRAIN), pd.Series(VALUES)[::-1], {}, "values has .* another order"),
        (tune_regressor, da.from_array(TRAIN), VALUES, {}, "train must be in memory"),
    ],
)
def test_invalid_input_is_refused(tune, train, targets, options, message):
    with pytest.raises(ValueError, match=message):
        tune(train, targets, **options)


def test_the_example_runs():
    example = doctest.DocTestParser().get_doctest(TuningResult.__doc__, {}, "TuningResult", None, 0)
    result = doctest.DocTestRunner().run(example)
    assert result.attempted and not result.failed


def test_the_estimators_give_the_bits_of_the_functions():
    frame, values = make_mixed_frame(1)
    weights, options = np.arange(120) % 3, {"missing": "skip", "constraints": {"shop": "different"}}
    regressor = KNeighborsRegressorCV(n_neighbors=4, metric="l1", **options).fit(
        frame, values, sample_weight=weights
    )
    result = tune_regressor(frame, values, k=4, metric="manhattan", sample_weight=weights, **options)
    assert regressor.predict(frame).tobytes() == result.model.predict(frame).tobytes()
    assert (regressor.best_score_, regressor.best_params_["importance"]) == (
        result.score,
        result.options["importance"],
    )

    classifier = KNeighborsClassifierCV(class_weight="balanced", **options).fit(frame, values > 6)
    model = tune_classifier(frame, values > 6, class_weight="balanced", **options).model
    assert classifier.predict_proba(frame).tobytes() == model.predict_proba(frame).tobytes()
    with pytest.raises(ValueError, match="y must have one column of labels, got 2"):
        classifier.fit(frame, np.column_stack([values > 6, values > 5]))
