"""Matching, fit included. If `Rscript` is on the PATH, R's MatchIt and Matching run on the same rows."""

import shutil
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from unitfree import match_rows

from .data import Array
from .timing import format_time, measure_best_time, print_header, print_row

COLUMN_COUNT = 6
R_PROGRAM = """
arguments <- commandArgs(trailingOnly = TRUE)
data <- read.csv(arguments[1], header = FALSE)
replace <- as.logical(arguments[3])
call <- switch(arguments[2],
  MatchIt = quote(MatchIt::matchit(
    reformulate(names(data)[-1], "V1"), data, distance = "scaled_euclidean", replace = replace)),
  Matching = quote(Matching::Match(Tr = data$V1, X = data[-1], replace = replace, ties = replace)))
invisible(loadNamespace(arguments[2]))
cat(system.time(eval(call))[["elapsed"]])
"""


def make_groups(
    treated_count: int, control_count: int, shift: float, column_count: int
) -> tuple[Array, Array]:
    """Return Gaussian rows and their treatment. The groups' means are `shift` standard deviations apart."""
    is_treated = np.arange(treated_count + control_count) < treated_count
    table = np.random.default_rng(0).normal(size=(len(is_treated), column_count))
    return table + is_treated[:, None] * shift / column_count**0.5, is_treated


def time_r_packages(table: Array, is_treated: Array, replace: bool) -> dict[str, float]:
    """Return the seconds of one run of each package, without starting R or reading the file."""
    with tempfile.TemporaryDirectory() as directory:
        program, rows = Path(directory, "match.R"), Path(directory, "rows.csv")
        program.write_text(R_PROGRAM)
        np.savetxt(rows, np.column_stack([is_treated, table]), "%.17g", ",")
        return {
            package: float(subprocess.check_output(["Rscript", program, rows, package, str(replace)]))
            for package in ("MatchIt", "Matching")
        }


def run_section() -> None:
    print_header("5,000 treated, 50,000 controls", "unitfree", "MatchIt", "Matching", "speed-up")
    table, is_treated = make_groups(5_000, 50_000, 0.5, COLUMN_COUNT)
    for replace in True, False:
        seconds = measure_best_time(partial(match_rows, table, is_treated, replace=replace))
        peer_cells = ["needs Rscript"] * 3
        if shutil.which("Rscript"):
            peer_seconds = time_r_packages(table, is_treated, replace).values()
            peer_cells = [*map(format_time, peer_seconds), f"{min(peer_seconds) / seconds:.0f}"]
        print_row(f"{'with' if replace else 'without'} replacement", format_time(seconds), *peer_cells)

    print()
    print_header("equal groups, without replacement", "5,000 each", "50,000 each", "growth")
    for column_count, shift in (COLUMN_COUNT, 0), (COLUMN_COUNT, 2), (COLUMN_COUNT, 6), (1, 2):
        small, large = (
            measure_best_time(
                partial(match_rows, *make_groups(size, size, shift, column_count), replace=False)
            )
            for size in (5_000, 50_000)
        )
        workload = f"{column_count} column{'s' * (column_count > 1)}, means {shift} σ apart"
        print_row(workload, format_time(small), format_time(large), f"{large / small:.0f}")
