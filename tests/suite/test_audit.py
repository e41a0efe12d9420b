"""`audit` reports each dependence that a model has, and no other."""

import doctest
import inspect
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.base import BaseEstimator
from sklearn.cluster import DBSCAN, AgglomerativeClustering, KMeans
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_iris, load_wine
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import RandomForestRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor, LocalOutlierFactor, NearestNeighbors
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, OneHotEncoder, StandardScaler
from sklearn.svm import SVC, SVR
from suite.sound import compute_squared_distances

from unitfree.testing import Audit, audit

RNG = np.random.default_rng(0)
TRAIN, QUERIES = RNG.normal(size=(80, 3)), RNG.normal(size=(40, 3))
Y = TRAIN.sum(axis=1)
GRID, MIDPOINTS = RNG.integers(49, 54, (80, 2)) / 10, RNG.integers(98, 108, (40, 2)) / 20
BLOBS = np.tile(8 * np.eye(3), (40, 1)) + RNG.normal(size=(120, 3)) / 2


def get_failures(report):
    return {(finding.check, finding.column) for finding in report.findings if not finding.ok}


def get_verdicts(report, check):
    return {finding.verdict for finding in report.findings if finding.check == check}


def get_conclusion(report):
    return str(report).splitlines()[-1]


def add_scaler(estimator):
    return make_pipeline(StandardScaler(), estimator)


def make_nearest_model(sigma):
    """Return a 1-nearest-neighbour model that divides the columns by `sigma(train, queries)`."""

    def model(train, y, queries):
        divisor = sigma(train, queries)
        return y[compute_squared_distances(train / divisor, queries / divisor).argmin(axis=1)]

    return model


INVARIANT_MODEL = make_nearest_model(lambda train, _: train.std(axis=0))


@pytest.mark.parametrize("dtype", ["float64", "float32", "int64"])
@pytest.mark.parametrize(
    "model",
    [
        make_pipeline(MinMaxScaler(), KNeighborsRegressor()),
        make_pipeline(StandardScaler(), Ridge()),
        StandardScaler(),
        INVARIANT_MODEL,
    ],
    ids=["min-max", "ridge", "transformer", "function"],
)
def test_a_model_without_units_passes(model, dtype):
    report = audit(model, (1e4 * TRAIN).astype(dtype), (1e4 * QUERIES).astype(dtype), Y)
    assert report.ok and report and report.columns == (), str(report)
    assert not hasattr(model, "n_features_in_")  # Only clones were fitted.


@pytest.mark.parametrize("model", [KNeighborsClassifier(), NearestNeighbors(), Ridge()], ids=str)
def test_a_raw_model_depends_on_units_alone(model):
    report = audit(model, TRAIN, QUERIES, Y > 0)
    assert not report and get_failures(report) == {("unit", 0), ("unit", 1), ("unit", 2)}


def test_the_report_names_the_column_counts_the_changes_and_gives_one():
    model = make_nearest_model(lambda train, _: np.where([True, False, True], train.std(axis=0), 1))
    report = audit(model, TRAIN, QUERIES, np.arange(80))
    (finding,) = [finding for finding in report.findings if not finding.ok]
    assert report.columns == (1,)
    factors = [1, {"× 1024": 1024, "÷ 1024": 1 / 1024}[finding.change], 1]
    before, after = (model(TRAIN * f, np.arange(80), QUERIES * f) for f in (1, factors))
    first = np.flatnonzero(before != after)[0]
    assert (finding.changed, finding.asked) == ((before != after).sum(), 40)
    assert finding.example == f"query {first}: {before[first]} became {after[first]}"
    assert f"{finding.changed} of 40  depends  {finding.example}" in str(report)
    assert get_conclusion(report) == (
        "FAILED: the answers depend on the unit of 1. "
        "They do not depend on offsets, the order of the rows or the other queries."
    )


@pytest.mark.parametrize(
    ("sigma", "checks"),
    [
        (lambda train, _: np.abs(train).max(axis=0), {"offset"}),
        (lambda train, _: train[:5].std(axis=0), {"row order"}),
        (lambda train, queries: np.vstack([train, queries]).std(axis=0), {"other queries"}),
        (lambda train, queries: np.ptp(np.vstack([train, queries]), axis=0), {"other queries"}),
        (lambda train, _: train.std(axis=0) + 0.01, {"unit"}),
    ],
    ids=["max-abs", "first rows", "leak into sigma", "leak into the range", "epsilon"],
)
def test_each_dependence_fails_its_own_check(sigma, checks):
    assert {check for check, _ in get_failures(audit(make_nearest_model(sigma), TRAIN, QUERIES, Y))} == checks


def test_ties_are_reported_and_pass_but_hide_no_dependence():
    report = audit(INVARIANT_MODEL, GRID, MIDPOINTS, Y)
    assert report.ok and "only ties" in str(report)
    assert {"unit", "row order"} <= {f.check for f in report.findings if f.verdict == "ties" and f.changed}
    max_abs = make_nearest_model(lambda train, _: np.abs(train).max(axis=0))
    assert get_failures(audit(max_abs, GRID, MIDPOINTS, Y)) == {("offset", 0), ("offset", 1)}


def test_row_indices_follow_their_rows():
    assert audit(lambda train, _, queries: INVARIANT_MODEL(train, np.arange(80), queries), TRAIN, QUERIES).ok


def test_a_model_that_differs_from_itself_is_reported_as_such():
    report = audit(lambda train, y, queries: RNG.random(len(queries)), TRAIN, QUERIES)
    assert not report.ok and not report.repeatable and report.columns == ()
    assert "differs from itself" in str(report)


def test_a_model_that_raises_on_another_unit_fails_and_its_message_is_escaped():
    def model(train, y, queries):
        if train[:, 2].max() > 1000:
            raise ValueError("\x1b[2Jtoo\nlarge")
        return INVARIANT_MODEL(train, y, queries)

    report = audit(model, TRAIN, QUERIES, Y)
    assert get_failures(report) == {("unit", 2)} and r"ValueError: \x1b[2Jtoo\nlarge" in str(report)


def make_columns(values):
    return {
        "kg": [None if x > 1 else x for x in values[:, 0].tolist()],
        "town": ["north" if x > 0 else "south" for x in values[:, 1]],
        "mm": [None if x < -1.5 else round(1000 * x) for x in values[:, 2].tolist()],
    }


@pytest.mark.parametrize(
    "make_frame",
    [
        lambda columns: pd.DataFrame(columns, index=[7] * len(columns["kg"])),
        lambda columns: pd.DataFrame(columns).convert_dtypes(),
        pl.DataFrame,
        pa.table,
    ],
    ids=["pandas", "nullable", "polars", "arrow"],
)
def test_frames_keep_their_type_text_and_missing_values(make_frame):
    train, queries = (
        make_frame(make_columns(TRAIN)),
        make_frame(dict(reversed(make_columns(QUERIES).items()))),
    )

    def model(rows, y, query_rows):
        assert type(rows) is type(query_rows) is type(train) and isinstance(y, pl.Series)
        rows, query_rows = (pl.DataFrame(table) for table in (rows, query_rows))
        assert rows.null_count().row(0) == pl.DataFrame(train).null_count().row(0)
        standardised = (query_rows["kg"] - rows["kg"].mean()) / rows["kg"].std()
        return standardised + (query_rows["mm"] - rows["mm"].mean()) * (query_rows["town"] == "north")

    report = audit(model, train, queries, pl.Series(Y))
    assert get_failures(report) == {("unit", "mm")} and report.unchanged == ("town",)


@pytest.mark.parametrize("container", ["frame", "unnamed frame", "lists"])
def test_a_pipeline_with_text_missing_values_and_codes(container):
    def make_table(values):
        frame = pd.DataFrame(make_columns(values)).assign(code=(values[:, 0] > 0).astype(int))
        return {
            "frame": frame,
            "unnamed frame": frame.set_axis(range(4), axis=1),
            "lists": frame.to_numpy().tolist(),
        }[container]

    scaling = make_pipeline(SimpleImputer(), StandardScaler())
    columns = make_column_transformer((scaling, [0]), (SimpleImputer(), [2]), (OneHotEncoder(), [1, 3]))
    report = audit(
        make_pipeline(columns, KNeighborsRegressor()), make_table(TRAIN), make_table(QUERIES), pd.Series(Y)
    )
    assert get_failures(report) == {("unit", "mm" if container == "frame" else 2)}, str(report)


def test_the_callers_data_is_never_written_to():
    def overwrite_inputs(train, y, queries):
        answers = INVARIANT_MODEL(train, y, queries)
        train[:], y[:], queries[:] = 0, 0, 0
        return answers

    train, queries, y = TRAIN.copy(), QUERIES.copy(), Y.copy()
    assert audit(overwrite_inputs, train, queries, y).ok
    assert (train == TRAIN).all() and (queries == QUERIES).all() and (y == Y).all()


def test_progress_shows_a_bar_and_changes_nothing(capsys):
    assert audit(INVARIANT_MODEL, GRID, MIDPOINTS, Y, progress=True) == audit(
        INVARIANT_MODEL, GRID, MIDPOINTS, Y
    )
    assert "7/7" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ((Ridge, TRAIN, QUERIES, Y), TypeError, r"pass an instance, Ridge\(\)"),
        ((None, TRAIN, QUERIES, Y), TypeError, "model must be an estimator .* got None"),
        ((INVARIANT_MODEL, TRAIN, Y, QUERIES), ValueError, r"queries must be 2-D.* got shape \(80,\)"),
        ((INVARIANT_MODEL, TRAIN, QUERIES, Y[1:]), ValueError, "y has 79 values"),
        ((INVARIANT_MODEL, TRAIN, QUERIES[:, :2], Y), ValueError, "the 3 columns of train, got 2"),
        ((INVARIANT_MODEL, TRAIN, QUERIES[:0], Y), ValueError, "queries is empty"),
        ((INVARIANT_MODEL, pl.LazyFrame(TRAIN), QUERIES, Y), TypeError, "in-memory"),
        (
            (INVARIANT_MODEL, pl.DataFrame({"a": [1]}), pl.DataFrame({"b": [1]})),
            ValueError,
            r"lacks the columns \['a'\]",
        ),
        ((INVARIANT_MODEL, [["a"]], [["b"]]), ValueError, "no column is numeric"),
        ((lambda *_: 0.9, TRAIN, QUERIES), ValueError, "one answer for each of 40 queries"),
    ],
)
def test_bad_arguments_are_explained(arguments, error, message):
    with pytest.raises(error, match=message):
        audit(*arguments)


@pytest.mark.parametrize(
    "options", [{"tolerance": -1}, {"tolerance": np.nan}, {"tolerance": "1%"}, {"seed": -1}]
)
def test_bad_options_are_explained(options):
    with pytest.raises(ValueError, match=f"{next(iter(options))} must be .* got"):
        audit(INVARIANT_MODEL, TRAIN, QUERIES, Y, **options)


def test_scores_reveal_a_dependence_that_constant_labels_hide():
    model, labels = SVC(C=0.01), Y > 1.5
    report = audit(model, TRAIN, QUERIES, labels)
    assert not model.fit(TRAIN, labels).predict(QUERIES).any()
    assert report.columns == (0, 1, 2) and "score" in str(report)
    assert audit(add_scaler(model), TRAIN, QUERIES, labels).ok


def test_probabilities_are_preferred_to_log_densities():
    report = audit(QuadraticDiscriminantAnalysis(tol=0), TRAIN, QUERIES, np.digitize(Y, [-1, 1]))
    assert not {finding.change for finding in report.findings if not finding.ok} & {"× 1024", "÷ 1024"}


@pytest.mark.parametrize(
    "answers",
    [
        [np.nan],
        [np.inf],
        [None],
        [pd.NA],
        [0],
        ["yes"],
        [1.0, np.nan],
        ["yes", None],
        [0.3, 0.1 + 0.2],
        [[1, 2]],
    ],
    ids=str,
)
def test_constant_or_missing_answers_are_inconclusive(answers):
    report = audit(lambda train, y, queries: (answers * len(queries))[-len(queries) :], TRAIN, QUERIES)
    assert not report.ok and get_verdicts(report, "unit") == {"inconclusive"} and report.columns == ()


def test_constant_scores_are_inconclusive():
    report = audit(DummyClassifier(), TRAIN, QUERIES, Y > 0)
    assert not report.ok and get_conclusion(report).startswith("INCONCLUSIVE: the answers are constant")


@pytest.mark.parametrize(
    ("preprocess", "change"),
    [(lambda x: x.clip(-1e7, 1e7), "× 2^30"), (lambda x: np.where(abs(x) < 1e-9, 0, x), "÷ 2^30")],
    ids=["clip", "flush to zero"],
)
def test_extreme_factors_reveal_an_absolute_threshold(preprocess, change):
    report = audit(
        lambda train, y, queries: INVARIANT_MODEL(preprocess(train), y, preprocess(queries)),
        TRAIN,
        QUERIES,
        Y,
    )
    assert report.columns == (0, 1, 2)
    assert {finding.change for finding in report.findings if not finding.ok} == {change}


@pytest.mark.parametrize(("dtype", "magnitude"), [("f4", 1e32), ("f4", 1e-32), ("f8", 1e302), ("f8", 1e-302)])
def test_extreme_factors_stay_within_the_float_range(dtype, magnitude):
    def scale_to_range(train, y, queries):
        return (queries - train.min(axis=0)) / np.ptp(train, axis=0)

    report = audit(
        scale_to_range, (magnitude * TRAIN).astype(dtype), (magnitude * QUERIES).astype(dtype), tolerance=1e-5
    )
    assert report.ok, str(report)


@pytest.mark.parametrize("as_function", [False, True])
def test_clusterings_are_compared_as_partitions(as_function):
    estimator, train, queries = add_scaler(KMeans(3, random_state=0)), BLOBS[:80], BLOBS[80:]

    def cluster(train, y, queries):
        return estimator.fit(train).predict(queries)

    assert (cluster(train, None, queries) != cluster(train[::-1], None, queries)).any()
    assert (
        get_conclusion(audit(cluster if as_function else estimator, train, queries))
        == "ok: no answer changed."
    )


def test_swapped_class_labels_are_a_dependence():
    def compare_with_first_row(train, y, queries):
        return ((queries[:, 0] > train[:, 0].mean()) == y[0]).astype(int)

    report = audit(compare_with_first_row, TRAIN, QUERIES, np.arange(80) < 40)
    assert get_failures(report) == {("row order", None)}


@pytest.mark.parametrize(
    "estimator", [DBSCAN(eps=0.8), AgglomerativeClustering(3), LocalOutlierFactor()], ids=str
)
def test_fit_predict_estimators_are_judged_on_the_training_rows(estimator):
    assert audit(add_scaler(estimator), BLOBS).ok
    report = audit(estimator, BLOBS, QUERIES)
    assert report.columns == (0, 1, 2) and "  row " in str(report)
    assert not get_verdicts(report, "other queries") and report.findings[0].asked == len(BLOBS)


def test_outlier_factors_are_compared_when_no_row_is_an_outlier():
    estimator = LocalOutlierFactor(n_neighbors=79)
    assert (estimator.fit_predict(TRAIN) == 1).all()
    assert audit(add_scaler(estimator), TRAIN).ok and audit(estimator, TRAIN).columns == (0, 1, 2)


def test_a_model_that_amplifies_rounding_is_unstable_and_its_units_are_not_blamed():
    network = MLPRegressor(
        hidden_layer_sizes=8, activation="tanh", solver="lbfgs", max_iter=150, random_state=0
    )
    with pytest.warns(ConvergenceWarning):
        report = audit(add_scaler(network), TRAIN[:, :2], QUERIES[:, :2], np.sin(3 * Y))
    assert not report.ok and report.columns == () and get_verdicts(report, "rounding") == {"unstable"}
    assert get_conclusion(report).startswith("UNSTABLE: a change of one unit in the last place")


def test_instability_does_not_hide_a_larger_dependence():
    def add_chaotic_error(train, y, queries):
        standardised = (queries - train.mean(axis=0)) / train.std(axis=0)
        return standardised[:, 0] + queries[:, 1] + 1e-5 * np.sin(1e16 * standardised[:, 2])

    report = audit(add_chaotic_error, TRAIN, QUERIES)
    assert report.columns == (1,) and get_verdicts(report, "rounding") == {"unstable"}
    assert get_verdicts(report, "offset") >= {"depends", "unstable"}


def test_the_solver_tolerance_passes_but_hides_no_dependence():
    X = load_iris().data
    data = X[::2, :3], X[1::2, :3], X[::2, 3]
    report = audit(add_scaler(SVR()), *data)
    assert report.ok and get_verdicts(report, "row order") == {"solver"}
    report = audit(make_pipeline(MaxAbsScaler(), SVR()), *data)
    assert get_failures(report) == {("offset", 0), ("offset", 1), ("offset", 2)}


def test_a_failure_to_converge_is_not_excused_as_solver_tolerance():
    X, y = load_wine(return_X_y=True)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        report = audit(LogisticRegression(), X[::2, [0, 6, 12]], X[1::2, [0, 6, 12]], y[::2])
    assert get_verdicts(report, "offset") == {"depends"}


def test_tolerance_sets_the_permitted_difference():
    def centre_on_inexact_mean(train, y, queries):
        return (queries - 0.999 * train.mean(axis=0) - 0.001 * train[0]) / train.std(axis=0)

    for tolerance in None, 1e-5:
        report = audit(centre_on_inexact_mean, TRAIN, QUERIES, tolerance=tolerance)
        assert get_failures(report) == {("row order", None)}
    assert audit(centre_on_inexact_mean, TRAIN, QUERIES, tolerance=0.01).ok


def make_accumulating_model():
    scaler = StandardScaler()
    return lambda train, y, queries: scaler.partial_fit(train).transform(queries)


def make_lagging_model():
    """Return a model that scales by the standard deviations of the previous call."""
    history = [TRAIN.std(axis=0)]

    def model(train, y, queries):
        history.append(train.std(axis=0))
        return (queries - train.mean(axis=0)) / history[-2]

    return model


class AdaptiveScaler(BaseEstimator):
    """Updates its statistics with the queries after it has transformed them."""

    def fit(self, X, y=None):
        self.scaler_ = StandardScaler().fit(X)
        return self

    def transform(self, X):
        transformed = self.scaler_.transform(X)
        self.scaler_.partial_fit(X)
        return transformed


@pytest.mark.parametrize("make_model", [make_accumulating_model, make_lagging_model, AdaptiveScaler])
def test_a_stateful_model_is_reported_as_such(make_model):
    report = audit(make_model(), TRAIN, QUERIES)
    assert [finding.verdict for finding in report.findings] == ["same", "stateful"]
    assert not report.ok and not report.repeatable and report.columns == ()
    assert get_conclusion(report).startswith("FAILED: the model is stateful")


def test_the_conclusion_separates_row_order_from_units():
    report = audit(add_scaler(RandomForestRegressor(3, random_state=0)), TRAIN, QUERIES, Y)
    assert get_conclusion(report) == (
        "FAILED: the answers depend on the order of the rows. "
        "They do not depend on units, offsets or the other queries."
    )


def test_an_unseeded_estimator_is_not_repeatable():
    report = audit(RandomForestRegressor(3), TRAIN, QUERIES, Y)
    assert [finding.check for finding in report.findings] == ["rerun"] and not report.repeatable


def test_the_docstring_examples_run():
    results = doctest.testmod(inspect.getmodule(Audit))
    assert results.attempted and not results.failed
