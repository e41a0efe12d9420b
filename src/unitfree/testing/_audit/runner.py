"""Run the checks on a model, and attribute each difference to a cause."""

import warnings
from dataclasses import replace
from math import inf
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._runtime.progress import open_progress_bar
from . import report
from .answers import is_constant
from .experiment import Experiment, TrialResult, find_numeric_columns
from .models import wrap_model
from .report import Audit, Finding
from .tables import wrap_table
from .trials import RERUN_CHECK, STATE_CHECK, AuditCheck, Trial, iter_invariance_checks, make_rounding_check

_MAX_SOLVER_ERROR = 0.05  # as a fraction of an output's range; a larger error means a failure to converge
_MIN_SOLVER_IMPROVEMENT = 10  # A difference that a tighter solver divides by this is due to the solver.
_MAX_ROUNDING_MULTIPLE = 1000  # A difference within this multiple of the rounding control's may be rounding.


class Evaluation(NamedTuple):
    """A finding, with the error ratio that measures its difference."""

    finding: Finding
    magnitude: float = 0.0


def audit(
    model: Any,
    train: Any,
    queries: Any = None,
    y: Any = None,
    *,
    tolerance: float | None = None,
    seed: int = 0,
    progress: bool = False,
) -> Audit:
    """Test whether a model's answers depend on units, offsets, row order or the other queries.

    The model is compared only with itself. It is fitted up to six times for each numeric column and about
    twenty times besides, and again for the controls when an answer changes.

    Parameters
    ----------
    model : estimator or callable
        A scikit-learn estimator or pipeline, which is cloned for each fit, or a function
        ``(train, y, queries)`` that returns an answer for each query.
    train : array, list of rows or data frame
        The training rows.
    queries : array, list of rows or data frame, optional
        The rows to answer. The default is `train`. An estimator that has `fit_predict` but neither
        `predict` nor `transform` is always judged on its labels for `train`.
    y : array-like, optional
        The targets of the training rows.
    tolerance : float, optional
        The permitted change in a float output, as a fraction of its range over the queries. The default
        is 1e-7, or 1e-3 if the data or the output is float32.
    seed : int, default 0
        Seeds the shuffle, the choice of queries, the controls, and each ``random_state=None`` of `model`.
    progress : bool, default False
        Whether to show a progress bar, which needs tqdm.

    Returns
    -------
    Audit
        The findings. The report is true if all of them pass.

    Raises
    ------
    TypeError
        If `model` or a table has an unsupported type.
    ValueError
        If the shapes disagree, no column is numeric, or `tolerance` or `seed` is out of range.
        An exception that `model` raises on the unchanged data propagates.
    """
    experiment = _make_experiment(model, train, queries, y, tolerance, seed)
    experiment.baseline  # noqa: B018  # Exceptions and warnings on the unchanged data reach the caller.
    numeric = {column.train_index for column in experiment.columns}
    unchanged = tuple(name for j, name in enumerate(experiment.train.column_names) if j not in numeric)
    with warnings.catch_warnings(action="ignore"):
        rerun = _run_check(experiment, RERUN_CHECK).finding
        if not rerun.ok:
            return Audit((rerun,), unchanged)
        # An unseeded estimator can pass the rerun by chance, and then differ in any other trial.
        if (seeded := experiment.model.fix_seeds(experiment.seed)) is not experiment.model:
            experiment = replace(experiment, model=seeded)
        return Audit((rerun, *_collect_findings(experiment, progress)), unchanged)


def _make_experiment(model: Any, train: Any, queries: Any, y: Any, tolerance: Any, seed: Any) -> Experiment:
    if not (tolerance is None or (isinstance(tolerance, int | float | np.floating) and 0 <= tolerance < 1)):
        raise ValueError(f"tolerance must be None or a number in [0, 1), got {tolerance!r}.")
    if not isinstance(seed, Integral) or int(seed) < 0:
        raise ValueError(f"seed must be an integer >= 0, got {seed!r}.")
    model, train = wrap_model(model), wrap_table(train, "train")
    queries = train if queries is None or model.is_transductive else wrap_table(queries, "queries")
    if y is not None and len(y) != len(train):
        raise ValueError(
            f"y has {len(y)} values and train has {len(train)} rows. Call audit(model, train, queries, y)."
        )
    columns = tuple(find_numeric_columns(train, queries))
    if not columns:
        raise ValueError(
            "no column is numeric in both train and queries. Convert the measurements to numbers."
        )
    tolerance = None if tolerance is None else float(tolerance)
    return Experiment(model, train, y, queries, columns, int(seed), tolerance)


def _collect_findings(experiment: Experiment, progress: bool) -> list[Finding]:
    """Return the findings of the checks after the rerun, or only the finding that the model is stateful."""
    checks = list(iter_invariance_checks(experiment))
    findings = []
    with open_progress_bar(len(checks) + 1, progress, "check") as advance:
        rounding = _run_check(experiment, make_rounding_check(experiment))
        advance(1)
        for check in checks:
            # The rounding control perturbs the fit, which the other queries do not.
            is_unstable = not rounding.finding.ok and check.name != report.OTHER_QUERIES
            rounding_bound = _MAX_ROUNDING_MULTIPLE * rounding.magnitude if is_unstable else 0.0
            findings.append(_run_check(experiment, check, rounding_bound).finding)
            # State may last for one call only, so it is tested directly after each failure too.
            if not findings[-1].ok and not (state := _run_check(experiment, RERUN_CHECK, limit=1).finding).ok:
                break
            advance(1)
        else:
            state = _run_check(experiment, STATE_CHECK).finding
    if not state.ok:
        change = STATE_CHECK.trials[0].change
        return [replace(state, check=STATE_CHECK.name, change=change, verdict=report.STATEFUL)]
    if all(map(is_constant, experiment.baseline)):
        findings = [replace(f, verdict=report.INCONCLUSIVE) if f.ok else f for f in findings]
    control = rounding.finding
    return [state, control if control.ok else replace(control, verdict=report.UNSTABLE), *findings]


def _run_check(
    experiment: Experiment, check: AuditCheck, rounding_bound: float = 0.0, limit: int | None = None
) -> Evaluation:
    """Return the worst evaluation among the first `limit` trials of `check`.

    The first dependence ends the check, since an unscaled solver may not converge at an extreme factor.
    """
    evaluations = []
    for trial in check.trials[:limit]:
        evaluations.append(_run_trial(experiment, check, trial, rounding_bound))
        if evaluations[-1].finding.verdict in (report.DEPENDS, report.FAILS):
            break
    return max(evaluations, key=lambda e: (report.VERDICTS.index(e.finding.verdict), e.finding.changed))


def _run_trial(experiment: Experiment, check: AuditCheck, trial: Trial, rounding_bound: float) -> Evaluation:
    """Run `trial`. If it is inexact, a difference of at most `rounding_bound` is attributed to rounding."""
    subject = check.name, check.column, trial.change
    try:
        result = trial.run(experiment)
    except Exception as error:
        if trial.may_raise:
            return Evaluation(Finding(*subject, 0, 0, report.SAME, ""))
        query_count, example = len(experiment.queries), f"{type(error).__name__}: {error}"
        return Evaluation(Finding(*subject, query_count, query_count, report.FAILS, example))
    ratios = experiment.compute_error_ratios(result, trial.rounding_error or 0.0)
    changed_count, query_count = int((ratios > 1).any(axis=0).sum()), len(result.query_indices)
    if not changed_count:
        return Evaluation(Finding(*subject, 0, query_count, report.SAME, ""))
    # A changed label has an infinite ratio, so the scores measure the difference where they can.
    magnitude = float(max(ratios[(ratios > 1) & (ratios < inf)], default=inf))
    if trial.rounding_error is None:
        verdict = report.DEPENDS
    elif magnitude <= rounding_bound:
        verdict = report.UNSTABLE
    elif _is_solver_error(experiment, trial, result, magnitude):
        verdict = report.SOLVER
    elif _passes_control(experiment.tie_control, trial, 1):
        verdict = report.TIES
    else:
        verdict = report.DEPENDS
    example = _describe_difference(experiment, result, ratios)
    return Evaluation(Finding(*subject, changed_count, query_count, verdict, example), magnitude)


def _is_solver_error(experiment: Experiment, trial: Trial, result: TrialResult, magnitude: float) -> bool:
    """Return whether the difference in `result` is small, and a tighter solver reduces its `magnitude`."""
    is_large = (experiment.compute_error_ratios(result, _MAX_SOLVER_ERROR) > 1).any(axis=0)
    max_ratio = max(1, magnitude / _MIN_SOLVER_IMPROVEMENT) if magnitude < inf else 1
    # A few queries may lie on a decision boundary, where any error changes the label.
    is_small = is_large.sum() <= 1 + len(is_large) // 20
    return bool(is_small) and _passes_control(experiment.solver_control, trial, max_ratio)


def _passes_control(control: Experiment | None, trial: Trial, max_ratio: float) -> bool:
    """Return whether `trial` gives no error ratio above `max_ratio` when it is repeated on `control`."""
    if control is None:
        return False
    try:
        ratios = control.compute_error_ratios(trial.run(control), trial.rounding_error or 0.0)
    except Exception:
        return False
    return bool(ratios.max() <= max_ratio)


def _describe_difference(experiment: Experiment, result: TrialResult, ratios: NDArray[np.float64]) -> str:
    """Describe the most changed answer or, if no answer changed, the most changed score."""
    part = 0 if ratios[0].max() > 1 else 1
    position = ratios[part].argmax()
    query_index = result.query_indices[position]
    before, after = experiment.baseline[part][query_index], result.outputs[part][position]
    if len(before) != len(after):
        difference = f"{len(before)} values became {len(after)}"
    elif len(before) == 1:
        difference = f"{'score ' * part}{before.tolist()[0]!r} became {after.tolist()[0]!r}"
    elif before.dtype.kind == after.dtype.kind == "f":
        j = int(np.nan_to_num(np.abs(after - before), nan=0).argmax())
        difference = f"{('output', 'score')[part]} {j}, {before[j]}, became {after[j]}"
    else:
        difference = f"{before.tolist()} became {after.tolist()}"
    return f"{'row' if experiment.model.is_transductive else 'query'} {query_index}: {difference}"
