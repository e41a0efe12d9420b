"""The module paths under which released pickles look up classes that have since moved."""

import sys
from types import ModuleType

from ._input import TableSchema
from ._scaling.fitting import ConstantColumnError
from ._search.results import Found, FoundWithin, Voters

_RELEASED_PATHS: frozendict[str, dict[str, type]] = frozendict(
    {
        "_fitted.questions": {"Found": Found, "FoundWithin": FoundWithin, "Voters": Voters},
        "_fitting": {"ConstantColumnError": ConstantColumnError},
        "_input.layout": {"Layout": TableSchema},
    }
)


def register_pickle_aliases() -> None:
    for path, classes in _RELEASED_PATHS.items():
        name = f"{__package__}.{path}"
        vars(sys.modules.setdefault(name, ModuleType(name))).update(classes)
        parent = name.rpartition(".")[0]
        sys.modules.setdefault(parent, ModuleType(parent))
