"""Standardising and nearest neighbours whose answers do not depend on the units of the columns."""

from ._imputer import Imputer
from ._join import join_nearest
from ._matching import Effect, Matching, match_rows
from ._models import Classifier, Regressor
from ._moments import Moments
from ._neighbours import Neighbours
from ._pickle_aliases import register_pickle_aliases
from ._scaler import Scaler
from ._scaling.fitting import ConstantColumnError
from ._search.results import Found, FoundPairs, FoundWithin, Voters
from ._tuning import TuningResult, tune_classifier, tune_regressor

__version__ = "0.3.1"

__all__ = [
    "Classifier",
    "ConstantColumnError",
    "Effect",
    "Found",
    "FoundPairs",
    "FoundWithin",
    "Imputer",
    "Matching",
    "Moments",
    "Neighbours",
    "Regressor",
    "Scaler",
    "TuningResult",
    "Voters",
    "join_nearest",
    "match_rows",
    "tune_classifier",
    "tune_regressor",
]

register_pickle_aliases()
