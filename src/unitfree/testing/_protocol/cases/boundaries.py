"""The boundary values that the cases share, and the search for the boundary of a tie."""

import sys
from collections.abc import Callable

from ..messages import Request
from ..server import compute_reply

MAX_FLOAT = sys.float_info.max
MIN_SUBNORMAL = 5e-324
MIN_NORMAL = sys.float_info.min
ULP = sys.float_info.epsilon  # The spacing of floats from 1 to 2.
TIMESTAMP = 1.7e15  # Microseconds since 1970, where floats are 0.25 apart.
# From this query, d² − w of a row 1025 above equals d² + w of a row 1023 below.
BOUNDARY_QUERY = 2**51 - 2**9 * (1025**2 + 1023**2) - 1


def find_tie_boundary(
    request_at: Callable[[float], Request], inside: float, outside: float
) -> dict[str, Request]:
    """Bisect for the two adjacent floats between which row 0 stops being the first neighbour.

    Row 0 is first in `request_at(inside)`, and is not in `request_at(outside)`.
    """
    while (midpoint := (inside + outside) / 2) not in (inside, outside):
        if compute_reply(request_at(midpoint)).values[0] == 0:
            inside = midpoint
        else:
            outside = midpoint
    return {"inside": request_at(inside), "outside": request_at(outside)}
