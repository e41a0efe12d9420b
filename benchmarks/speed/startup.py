"""The time from the start of a process to its first answer."""

import compileall
import os
import subprocess
import sys
import tempfile

import unitfree

from .timing import (
    Call,
    compare_with_peers,
    format_time,
    measure_best_time,
    print_header,
    print_row,
    time_call,
)

DATA_SCRIPT = """
import numpy as np
rng = np.random.default_rng(0)
table, y = rng.normal(size=({rows} + {queries}, {columns})), rng.integers(3, size={rows})
x, queries = table[:{rows}], table[{rows}:]
"""
GAPS_SCRIPT = "table[:, -1], table[rng.random(table.shape) < 0.05] = table[:, -1].round(), np.nan\n"
SCALING_SCRIPT = """
from sklearn.preprocessing import StandardScaler
scaler = StandardScaler().fit(x)
x, queries = scaler.transform(x), scaler.transform(queries)
"""
NEIGHBORS_SCRIPT = SCALING_SCRIPT + "from sklearn import neighbors\n"
# Each job's script for unitfree and for scikit-learn. The peer of the second gets the complete numeric table.
JOBS = {
    "classes": (
        "import unitfree; unitfree.Classifier.fit(x, y).predict(queries)",
        NEIGHBORS_SCRIPT + "neighbors.KNeighborsClassifier().fit(x, y).predict(queries)",
    ),
    "classes, with a category and gaps": (
        GAPS_SCRIPT + "import unitfree\n"
        "unitfree.Classifier.fit(x, y, categorical=[x.shape[1] - 1], missing='skip').predict(queries)",
        NEIGHBORS_SCRIPT + "neighbors.KNeighborsClassifier().fit(x, y).predict(queries)",
    ),
    "means": (
        "import unitfree; unitfree.Regressor.fit(x, y / 7).predict(queries)",
        NEIGHBORS_SCRIPT + "neighbors.KNeighborsRegressor().fit(x, y / 7).predict(queries)",
    ),
    "lists": (
        "import unitfree; unitfree.Neighbours.fit(x).nearest(queries, 5)",
        NEIGHBORS_SCRIPT + "neighbors.NearestNeighbors().fit(x).kneighbors(queries)",
    ),
    "imputed rows": (
        GAPS_SCRIPT + "import unitfree; unitfree.Imputer.fit(x).transform(queries)",
        GAPS_SCRIPT
        + SCALING_SCRIPT
        + "from sklearn.impute import KNNImputer; KNNImputer().fit(x).transform(queries)",
    ),
}
UNCACHED_WORKLOADS = (  # the job, and the numbers of rows, columns and queries
    ("classes", 200, 4, 50),
    ("classes", 1000, 8, 250),
    *((job, 10_000, 8, 2500) for job in JOBS),
    ("classes", 10_000, 8, 10_000),
    ("classes", 150_000, 8, 5000),
    ("classes", 150_000, 8, 37_500),
)


def make_scripts(job: str, rows: int, columns: int, queries: int) -> tuple[str, str]:
    """Return the programs that do `job` with unitfree and with scikit-learn."""
    data_script = DATA_SCRIPT.format(rows=rows, columns=columns, queries=queries)
    return data_script + JOBS[job][0], data_script + JOBS[job][1]


def make_python_call(*arguments: str, **environment: str) -> Call:
    environment.setdefault("UNITFREE_COMPILE", "auto")
    return lambda: subprocess.run(
        [sys.executable, *arguments], env=os.environ | environment, check=True, capture_output=True
    )


def make_uncached_call(*arguments: str, **environment: str) -> Call:
    def run_process() -> None:
        with tempfile.TemporaryDirectory() as cache_directory:
            make_python_call(*arguments, NUMBA_CACHE_DIR=cache_directory, **environment)()

    return run_process


def run_section() -> None:
    # pip compiles the peers to bytecode, but not an editable install.
    compileall.compile_dir(os.path.dirname(unitfree.__file__), quiet=1)
    print_header()
    for job, rows, columns, queries in UNCACHED_WORKLOADS:
        script, peer_script = make_scripts(job, rows, columns, queries)
        compare_with_peers(
            f"{rows:,} × {columns} to {queries:,} {job}, nothing cached",
            make_uncached_call("-c", script),
            {"scikit-learn": make_python_call("-c", peer_script)},
        )
    small_peer = {"scikit-learn": make_python_call("-c", make_scripts(*UNCACHED_WORKLOADS[0])[1])}
    compare_with_peers("the demo, nothing cached", make_uncached_call("-m", "unitfree", "demo"), small_peer)
    large, peer_script = make_scripts("classes", 100_000, 4, 5000)
    make_python_call("-c", large, UNITFREE_COMPILE="always")()
    compare_with_peers(
        "100,000 × 4 to 5,000 predictions, kernels cached",
        make_python_call("-c", large),
        {"scikit-learn": make_python_call("-c", peer_script)},
    )
    print()
    print_header("new process", "time")
    for module in "numpy", "unitfree":
        print_row(
            f"import {module}", format_time(measure_best_time(make_python_call("-c", f"import {module}")))
        )
    for command in "--version", "vectors":
        print_row(
            f"unitfree {command}", format_time(measure_best_time(make_python_call("-m", "unitfree", command)))
        )
    print_row(
        "100,000 × 4 to 5,000 predictions, compiling",
        format_time(time_call(make_uncached_call("-c", large, UNITFREE_COMPILE="always"))),
    )
    print_row("unitfree compile", format_time(time_call(make_uncached_call("-m", "unitfree", "compile"))))
