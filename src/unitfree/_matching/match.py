"""The public function `match_rows`."""

import copy
from typing import Any, Unpack, overload

import numpy as np

from .._index_options import accept_index_options
from .._input import Table, read_table
from .._input.containers import is_dask
from .._input.frames.annotations import ArrowStream, ArrowTable, NativeFrame, PandasFrame
from .._input.identifiers import check_no_identifier
from .._input.options import check_boolean, check_choice, check_integer
from .._jit import Array, freeze_arrays
from .._neighbours import fit_index
from .._pair_search import FitOptions, IndexOptions, PairSearch
from .._runtime.floating_point import disable_flush_to_zero
from .balance import Estimand
from .greedy import match_without_replacement
from .profiles import ProfilePairs, Profiles, find_profiles, weight_pairs
from .result import MatchedData, Matching
from .variables import Variable, check_treatment_not_copied, get_column_keys, read_treatment, select_variable

_FOCAL_GROUPS = frozendict(att=(True,), atc=(False,), ate=(True, False))  # as values of the treatment
_GROUP_NAMES = "control", "treated"


class _MatchOptions(IndexOptions, total=False):
    k: int
    replace: bool
    estimand: Estimand


@overload
def match_rows[Data: NativeFrame](
    data: Data, treatment: Any, **options: Unpack[_MatchOptions]
) -> Matching[Data]: ...
@overload
def match_rows(
    data: ArrowStream, treatment: Any, **options: Unpack[_MatchOptions]
) -> Matching[ArrowTable]: ...
@overload
def match_rows(data: Any, treatment: Any, **options: Unpack[_MatchOptions]) -> Matching[PandasFrame]: ...
@accept_index_options
@disable_flush_to_zero
def match_rows(
    data: Any,
    treatment: Any,
    *,
    k: int = 1,
    replace: bool = True,
    estimand: Estimand = "att",
    **options: Unpack[IndexOptions],
) -> Matching:
    """Match rows to the nearest rows of the other treatment group. Row order cannot change the result.

    The scales are fitted on both groups together. `constraints` gives exact strata and calipers. Unless
    `columns` lists the covariates, every column of `data` but the treatment is one. See docs/matching.md.

    Parameters
    ----------
    data : table
        The treated and the control rows: an array, a frame, a dict of columns, or a list of rows or records.
    treatment : column name or index, or array-like of shape (row_count,)
        True or 1 for a treated row, and False or 0 for a control. The text "yes" and "no", "true" and
        "false", or "treated" and "control" is accepted too.
    k : int, default 1
        The number of matches for each focal row. A row with fewer eligible ones takes those.
    replace : bool, default True
        Whether a row can be the match of several rows. If so, all tied matches share a row's weight. If not,
        the closest remaining pair is taken first, and ties go by the rows' values in lexicographic order.
    estimand : {"att", "atc", "ate"}, default "att"
        The focal rows, which look for matches: the treated, the controls, or all rows. "ate" needs `replace`.
    $index_options

    Returns
    -------
    Matching
        The pairs and weights, with methods for the balance and the effect.

    Raises
    ------
    ValueError
        If an option or a cell is invalid, `treatment` does not define two groups, a group has too few rows,
        or the treatment is among the matching columns.
    MemoryError
        If the index or the pairs would not fit in memory.

    Examples
    --------
    >>> from unitfree import match_rows
    >>> people = {"age": [31, 50, 30, 32, 49], "treat": [1, 1, 0, 0, 0], "income": [8, 12, 5, 7, 9]}
    >>> match_rows(people, "treat", columns=["age"]).estimate_effect("income").estimate
    2.5
    """
    k, replace = check_integer("k", k, 1), check_boolean("replace", replace)
    check_choice("estimand", estimand, *_FOCAL_GROUPS)
    if estimand == "ate" and not replace:
        raise ValueError(
            'estimand="ate" matches every row of both groups, so it needs replace=True, got replace=False. '
            'Match with replacement, or use "att" or "atc".'
        )
    fit_options = FitOptions(**options)
    if is_dask(data):
        raise ValueError("data must be in memory, got a Dask collection. Pass data.compute().")
    table = read_table(data, "data")
    variable = select_variable(table, treatment, "treatment")
    is_treated = read_treatment(variable)
    for is_focal_treated in _FOCAL_GROUPS[estimand]:
        _check_group_sizes(is_treated, is_focal_treated, k, replace)
    search, source = _index_covariates(table, variable, fit_options)
    if source.has_default_columns:
        check_treatment_not_copied(is_treated, source.columns)

    profiles = find_profiles(is_treated, source.columns.values())
    focal_masks = [profiles.is_treated == is_focal_treated for is_focal_treated in _FOCAL_GROUPS[estimand]]
    if replace:
        pairs = _match_with_replacement(search, profiles, focal_masks, k)
    else:
        pairs = match_without_replacement(search, profiles, focal_masks[0], k)
    weights = (pairs.focal_weights + pairs.compute_match_weights(profiles))[profiles.of_row]
    unmatched = np.flatnonzero((np.any(focal_masks, axis=0) & (pairs.focal_weights == 0))[profiles.of_row])
    freeze_arrays((weights, unmatched))
    return Matching(estimand, tuple(source.columns), weights, unmatched, source, profiles, pairs)


def _check_group_sizes(is_treated: Array, is_focal_treated: bool, k: int, replace: bool) -> None:
    focal_count = int(np.count_nonzero(is_treated == is_focal_treated))
    pool_count = len(is_treated) - focal_count
    focal_name, pool_name = _GROUP_NAMES[is_focal_treated], _GROUP_NAMES[not is_focal_treated]
    if k > pool_count:
        raise ValueError(f"k must be <= {pool_count}, the number of {pool_name} rows, got {k}. Lower it.")
    if not replace and k * focal_count > pool_count:
        remedy = (
            f"lower k to {pool_count // focal_count}"
            if focal_count <= pool_count
            else f'match the smaller group with estimand="{"atc" if is_focal_treated else "att"}"'
        )
        raise ValueError(
            f"replace=False needs {k * focal_count} {pool_name} rows for k={k} and {focal_count} "
            f"{focal_name} rows, got {pool_count}. Pass replace=True, or {remedy}."
        )


def _index_covariates(
    table: Table, treatment: Variable, fit_options: FitOptions
) -> tuple[PairSearch, MatchedData]:
    """Fit one index on both groups, without the treatment's column."""
    has_default_columns = fit_options.columns is None
    if has_default_columns and treatment.key is not None:
        fit_options.columns = [key for key in get_column_keys(table) if key != treatment.key]
        if not fit_options.columns:
            raise ValueError(f"data has only the {treatment.label}. Add the covariates to match on.")
    search = PairSearch.from_index(fit_index(table, fit_options)[0])
    columns, schemas = search.get_columns(), search.get_schemas()
    if has_default_columns:
        check_no_identifier(schemas[0][0], "data")
    if treatment.key is not None and treatment.key in columns:
        raise ValueError(
            f"{treatment.label} is also a matching column. Remove it from `columns` and `constraints`."
        )
    categorical = frozenset(keys[column] for schema, keys in schemas for column in schema.categories)
    ordinal = {keys[column]: levels for schema, keys in schemas for column, levels in schema.levels.items()}
    # The copy stays paired with the result if the caller changes the table. A stream is read only once.
    data = copy.copy(table.source if table.frame is None else table.frame)
    return search, MatchedData(data, columns, has_default_columns, categorical, ordinal)


def _match_with_replacement(
    search: PairSearch, profiles: Profiles, focal_masks: list[Array], k: int
) -> ProfilePairs:
    parts, rows = [], profiles.sample_rows
    for is_focal in focal_masks:
        focal, pool = np.flatnonzero(is_focal), np.flatnonzero(~is_focal)
        found = search.find_pairs(rows[focal], rows[pool], k, multiplicities=profiles.sizes[pool])
        parts.append((focal[found.query_indices], pool[found.row_indices], found.distances))
    focal, matches, distances = map(np.concatenate, zip(*parts, strict=True))
    return weight_pairs(profiles, focal, matches, distances, profiles.sizes[matches], is_shared=False)
