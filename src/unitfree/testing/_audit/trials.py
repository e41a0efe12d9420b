"""The transformations that each check applies."""

from collections.abc import Callable, Hashable, Iterator
from functools import partial
from typing import NamedTuple

from .experiment import Experiment, NumericColumn, TrialResult
from .report import OFFSET, OTHER_QUERIES, RERUN, ROUNDING, ROW_ORDER, STATE, UNIT

_MAX_EXPONENT = 30
_RERUN_COUNT = 2
_PERTURBATION_COUNT = 6  # An amplified rounding error is erratic, so one perturbation can miss it.


class Trial(NamedTuple):
    """One transformation. It has a `rounding_error` unless it leaves the model's arithmetic exact."""

    change: str
    run: Callable[[Experiment], TrialResult]
    rounding_error: float | None = None
    may_raise: bool = False


class AuditCheck(NamedTuple):
    """The trials behind one finding, from the mildest to the most extreme."""

    name: str
    column: Hashable | None
    trials: list[Trial]


RERUN_CHECK = AuditCheck(RERUN, None, [Trial("the same call again", Experiment.run_unchanged)] * _RERUN_COUNT)
STATE_CHECK = AuditCheck(STATE, None, [Trial("after other calls", Experiment.run_after_extra_queries)])


def make_rounding_check(experiment: Experiment) -> AuditCheck:
    rounding_error = max(column.rounding_error for column in experiment.columns)
    runs = [partial(Experiment.run_perturbed, draw=draw) for draw in range(_PERTURBATION_COUNT)]
    return AuditCheck(ROUNDING, None, [Trial("1 ulp", run, rounding_error, may_raise=True) for run in runs])


def iter_invariance_checks(experiment: Experiment) -> Iterator[AuditCheck]:
    for column in experiment.columns:
        yield AuditCheck(UNIT, column.name, _make_unit_trials(column))
        offset = float(f"{7.3 * column.value_range:.3g}")
        run = partial(Experiment.run_converted, column=column, offset=offset)
        yield AuditCheck(OFFSET, column.name, [Trial(f"+ {offset:g}", run, column.rounding_error)])
    # A change of order or of batch size changes the order of summation.
    make_trial = partial(Trial, rounding_error=max(column.rounding_error for column in experiment.columns))
    order_trials = [
        make_trial("reversed", partial(Experiment.run_reordered, shuffle=False)),
        make_trial("shuffled", partial(Experiment.run_reordered, shuffle=True)),
    ]
    yield AuditCheck(ROW_ORDER, None, order_trials)
    if not experiment.model.is_transductive:
        run_interleaved = Experiment.run_with_extra_queries
        query_trials = [
            make_trial("asked alone", Experiment.run_single_queries),
            make_trial("beside copies", partial(run_interleaved, far=False)),
            # Rejecting values outside the training range is not a leak.
            make_trial("beside far ones", partial(run_interleaved, far=True), may_raise=True),
        ]
        yield AuditCheck(OTHER_QUERIES, None, query_trials)


def _make_unit_trials(column: NumericColumn) -> list[Trial]:
    convert = partial(Experiment.run_converted, column=column)
    lowest, highest = column.exact_exponents[0], column.exact_exponents[-1]
    trials = []
    # Multiplying by a power of two is exact, so it preserves every tie and every rounding decision.
    exponents = (min(max(e, lowest), highest) for e in (10, -10, _MAX_EXPONENT, -_MAX_EXPONENT))
    for exponent in dict.fromkeys(exponents):
        operator = "×" if exponent > 0 else "÷"
        factor = "1024" if abs(exponent) == 10 else f"2^{abs(exponent)}"
        trials.append(Trial(f"{operator} {factor}", partial(convert, factor=2.0**exponent)))
    return [*trials, Trial("× 2.54", partial(convert, factor=2.54), column.rounding_error)]
