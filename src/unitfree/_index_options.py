"""The options that every `fit` accepts: their documentation, and their appearance in each signature."""

import functools
import inspect
from annotationlib import Format
from collections.abc import Callable
from typing import Any, cast

from ._docstrings import DocstringSections
from ._search.options import FitOptions, IndexOptions

_SECTIONS = DocstringSections(
    index_options="""\
scaler : Scaler, optional
    A fitted scaler to use instead of `ddof`, `constant` and `scale`. It may omit the unordered categorical
    columns, and it describes an ordered one by the positions of its levels.
ddof : int, default 0
    σ divides by the number of values minus `ddof`.
constant : {"raise", "drop", "zero"}, default "raise"
    Whether a constant column is an error. Under the other two values it takes no part in a distance.
missing : {"raise", "skip"}, default "raise"
    Whether a missing cell is an error. With "skip", a column that the query lacks is left out, and a cell
    that only the training row lacks counts as two different categories do.
scale : bool or sequence of column names or indices, default True
    The columns to standardise. The others are measured in their own units. Times and ranks have none,
    and are always standardised.
importance : sequence or mapping of float, optional
    A factor >= 0 on each column's standardised coordinate. A mapping leaves the other columns at 1, and 0
    removes a column from the distance.
columns : sequence of column names or indices, optional
    The columns to read. The others may have any type, and may be present or absent in any later table.
    Every other option still lists columns by the training table's names or positions.
categorical : "auto" or sequence of column names or indices, optional
    The columns that count as if one-hot encoded. A frame's unordered category columns need not be listed,
    and listing an ordered one removes its order. "auto" takes every text column, and refuses one that
    holds numbers, dates, identifiers or two spellings of a category.
ordinal : sequence of column names or indices, or mapping, optional
    The columns that are measured by their position among ordered levels. A mapping gives each column's
    levels, lowest first. Otherwise they are those that its type declares, or else its sorted values, which
    is an error for text whose order is not evident.
constraints : mapping, optional
    For each named column, the condition under which a training row is eligible for a query: "equal" or
    "different" cells, which are then not measured; "less", for a row whose value is below the query's; or a
    number or duration by which the two may differ, in the column's unit. A missing cell satisfies nothing.
ranked : bool or sequence of column names or indices, default False
    The columns that are measured by their rank among the training values, which no strictly monotone map
    changes. True lists every column of numbers.
metric : {"euclidean", "manhattan", "chebyshev", "mahalanobis"}, default "euclidean"
    The distance between standardised rows. "mahalanobis" also removes the training rows' correlations. It
    needs complete rows of linearly independent numbers, and an `importance` of 0 or 1.""",
    sample_weight="""\
sample_weight : array-like of shape (row_count,), optional
    A factor >= 0 on each row's vote. It changes neither k nor σ, and a row of weight 0 is no
    neighbour.""",
    unmatched="""\
unmatched : {"raise", "missing"}, default "raise"
    Whether a query without any eligible row is an error, or gets a masked result.""",
)

_PARAMETERS = frozendict(
    (name, inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=getattr(FitOptions, name)))
    for name in IndexOptions.__annotations__
)


def accept_index_options[Function: Callable[..., Any]](function: Function) -> Function:
    """Expand the `**options` of `function` in its signature, and each `$name` in its docstring.

    An unknown keyword is then reported against `function`, as Python does for explicit parameters.
    """
    signature = inspect.signature(function, annotation_format=Format.STRING)
    *explicit, _ = signature.parameters.values()
    names = {parameter.name for parameter in explicit} | _PARAMETERS.keys()

    @functools.wraps(function)
    def check_keywords(*arguments: Any, **keywords: Any) -> Any:
        for name in keywords.keys() - names:
            raise TypeError(
                f"{function.__qualname__}() got an unexpected keyword argument {name!r}. "
                f"Its options are {', '.join(_PARAMETERS)}."
            )
        return function(*arguments, **keywords)

    vars(check_keywords)["__signature__"] = signature.replace(parameters=[*explicit, *_PARAMETERS.values()])
    return cast(Function, _SECTIONS.expand_docstrings(check_keywords))
