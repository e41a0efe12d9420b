"""Time calls side by side, and print the results as Markdown tables."""

import math
import time
from collections.abc import Callable

type Call = Callable[[], object]


def time_call(call: Call) -> float:
    """Return the seconds that one run of `call` takes."""
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def measure_best_time(call: Call, budget_seconds: float = 0.4, cutoff_seconds: float = math.inf) -> float:
    """Return the best of at least three timings after a warm-up, or of two if `call` takes over 1.5 s.

    Timing continues for `budget_seconds`. A first timing above `cutoff_seconds` is not repeated.
    """
    time.sleep(0.15)  # The previous library's threads busy-wait before they sleep.
    best = time_call(call)
    if best > cutoff_seconds:
        return best
    round_count, min_rounds, deadline = 0, 3, time.perf_counter() + budget_seconds
    while round_count < min_rounds or time.perf_counter() < deadline:
        loop_count, start = max(1, int(0.002 / best)), time.perf_counter()
        for _ in range(loop_count):
            call()
        best, round_count = min(best, (time.perf_counter() - start) / loop_count), round_count + 1
        min_rounds = 1 if best > 1.5 else 3
    return best


def format_time(seconds: float) -> str:
    scale, unit = (1, "s") if seconds >= 0.9995 else (1e3, "ms") if seconds >= 0.9995e-3 else (1e6, "µs")
    return f"{seconds * scale:.3g} {unit}"


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(*cells: str) -> None:
    """Print a table header. The default `cells` suit the rows of `compare_with_peers`."""
    cells = cells or ("workload", "unitfree", "fastest peer", "speed-up")
    print_row(*cells)
    print_row(*["---"] * len(cells))


def print_accuracies(accuracies: dict[str, tuple[float, float]]) -> None:
    print()
    print_header("accuracy", "unitfree", "scikit-learn")
    for name, pair in accuracies.items():
        print_row(name, *(f"{accuracy:.4f}" for accuracy in pair))


def compare_with_peers(workload: str, call: Call, peers: dict[str, Call]) -> None:
    """Print the time of `call`, the time of the fastest of `peers`, and the speed-up."""
    seconds = measure_best_time(call)
    fastest = math.inf, ""
    for name, peer in peers.items():
        fastest = min(fastest, (measure_best_time(peer, cutoff_seconds=1.5 * fastest[0] + 0.3), name))
    peer_seconds, name = fastest
    print_row(
        workload, format_time(seconds), f"{name} {format_time(peer_seconds)}", f"{peer_seconds / seconds:.1f}"
    )
