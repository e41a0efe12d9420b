"""Standardised mean differences and variance ratios between the groups, before and after matching."""

import math
from collections.abc import Hashable, Iterator
from typing import Literal, NamedTuple

import numpy as np

from .._input import Table, TableSchema, cells
from .._jit import Array
from .._moments import Moments
from .effects import scale_to_unit_range, sum_exactly

type Estimand = Literal["att", "atc", "ate"]


class BalanceRow(NamedTuple):
    column: str
    smd_before: float
    smd_after: float
    variance_ratio_before: float
    variance_ratio_after: float


class _Summary(NamedTuple):
    """The weighted statistics of one group. Those that are undefined are NaN."""

    mean: float
    std: float


def iter_balance_rows(
    table: Table, schema: TableSchema, is_treated: Array, weights: Array, estimand: Estimand
) -> Iterator[BalanceRow]:
    """Yield the balance of the one column of `table`, or of each of its categories. Skip missing cells."""
    key, values = schema.get_key(0), table.to_dense(cells.FLOAT64)[:, 0]
    table.check_finite(None)
    is_present = ~np.isnan(values)
    values, is_treated, weights = values[is_present], is_treated[is_present], weights[is_present]
    samples = [
        (values[is_member], sample_weights[is_member])
        for sample_weights in (np.ones(len(values)), weights)
        for is_member in (is_treated, ~is_treated)
    ]
    if categories := schema.categories.get(0):
        summaries = (_summarise_categories(*sample, len(categories)) for sample in samples)
        for category, *groups in zip(categories, *summaries, strict=True):
            yield _compare_groups(f"{key}={category}", groups, estimand, is_binary=True)
    else:
        is_binary, exponent = len(np.unique(values)) <= 2, scale_to_unit_range(values)[1]
        groups = [_summarise_numbers(np.ldexp(x, -exponent), w, is_binary) for x, w in samples]
        yield _compare_groups(key, groups, estimand, is_binary)


def _summarise_numbers(values: Array, weights: Array, is_binary: bool) -> _Summary:
    """A binary column has the variance p(1 − p). Any other has the unbiased one for reliability weights."""
    if not weights.any():
        return _Summary(math.nan, math.nan)
    statistics = Moments.of(values[:, None], sample_weight=weights).compute_statistics(0)
    mean, std, total = (float(field[0]) for field in (statistics.mean, statistics.std, statistics.weight_sum))
    if statistics.is_constant[0]:
        std = 0.0
    correction = 1.0 if is_binary else 1 - sum_exactly(weights * weights) / (total * total)
    return _Summary(mean, std / math.sqrt(correction) if correction > 0 else math.nan)


def _summarise_categories(codes: Array, weights: Array, category_count: int) -> Iterator[_Summary]:
    order = weights.argsort()  # so that row order does not change the sums
    totals = np.bincount(codes[order].astype(np.intp), weights[order], category_count)
    with np.errstate(invalid="ignore"):
        shares = totals / sum_exactly(totals)
    return map(_Summary, shares.tolist(), np.sqrt(shares * (1 - shares)).tolist(), strict=True)


def _compare_groups(key: Hashable, groups: list[_Summary], estimand: Estimand, is_binary: bool) -> BalanceRow:
    """`groups` summarises the treated rows and the controls before matching, and then after it."""
    treated, controls, matched_treated, matched_controls = groups
    pooled_std = math.sqrt((treated.std * treated.std + controls.std * controls.std) / 2)
    std = {"att": treated.std, "atc": controls.std, "ate": pooled_std}[estimand] or pooled_std
    with np.errstate(all="ignore"):
        differences = np.array([treated.mean - controls.mean, matched_treated.mean - matched_controls.mean])
        differences = np.where(differences == 0, 0.0, differences / std)
        ratios = np.array([treated.std, matched_treated.std]) / [controls.std, matched_controls.std]
        variance_ratios = np.full(2, np.nan) if is_binary else ratios * ratios
    return BalanceRow(str(key), *differences.tolist(), *variance_ratios.tolist())
