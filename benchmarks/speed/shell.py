"""`unitfree predict` as a whole process, against a pandas and scikit-learn script."""

import compileall
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import unitfree

from .startup import make_python_call
from .timing import format_time, print_header, print_row, time_call

ROW_COUNT, COLUMN_COUNT = 1_000_000, 4
PEER_SCRIPT = """\
import sys
import pandas as pd
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
train, queries = pd.read_csv(sys.argv[1]), pd.read_csv(sys.argv[2])
labels = train.pop("label")
model = make_pipeline(StandardScaler(), KNeighborsClassifier(n_jobs=-1)).fit(train, labels)
queries["prediction"] = model.predict(queries[train.columns])
queries.to_csv(sys.argv[3], index=False)
"""
# A child's peak memory includes its parent's at the fork, so a small process starts the command.
MEMORY_SCRIPT = """\
import resource, subprocess, sys
subprocess.run([sys.executable, *sys.argv[1:]], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def write_table(path: Path, row_count: int, seed: int, repeat_count: int = 1) -> str:
    rng = np.random.default_rng(seed)
    points = rng.normal(size=(row_count, COLUMN_COUNT))
    frame = pd.DataFrame((points * 10.0 ** np.arange(COLUMN_COUNT)).round(4)).add_prefix("x")
    frame["label"] = np.where(points.sum(axis=1) + rng.normal(size=row_count) > 0, "yes", "no")
    header, rows = frame.to_csv(index=False).split("\n", 1)
    path.write_text(f"{header}\n{rows * repeat_count}")
    return str(path)


def run_section() -> None:
    compileall.compile_dir(os.path.dirname(unitfree.__file__), quiet=1)
    with tempfile.TemporaryDirectory() as name:
        directory, output = Path(name), os.path.join(name, "output.csv")
        small = write_table(directory / "small.csv", ROW_COUNT // 100, seed=0)
        large = write_table(directory / "large.csv", ROW_COUNT, seed=1)
        larger = write_table(directory / "larger.csv", ROW_COUNT, seed=2, repeat_count=10)
        other = write_table(directory / "other.csv", ROW_COUNT, seed=2)

        def make_arguments(train: str, queries: str) -> list[str]:
            return ["-m", "unitfree", "predict", train, queries, "--target", "label", "-q", "-o", output]

        make_python_call(*make_arguments(large, small))()  # fills the kernel cache
        print_header("training rows", "query rows", "unitfree", "pandas and scikit-learn", "speed-up")
        row_counts = {small: ROW_COUNT // 100, large: ROW_COUNT, other: ROW_COUNT}
        for train, queries in (large, other), (small, large), (large, small):
            seconds, peer_seconds = (
                min(time_call(make_python_call(*arguments)) for _ in range(2))
                for arguments in (make_arguments(train, queries), ["-c", PEER_SCRIPT, train, queries, output])
            )
            times = format_time(seconds), format_time(peer_seconds), f"{peer_seconds / seconds:.1f}"
            print_row(f"{row_counts[train]:,}", f"{row_counts[queries]:,}", *times)
        print()
        print_header("query rows", "peak memory")
        for queries, row_count in (other, ROW_COUNT), (larger, 10 * ROW_COUNT):
            command = [sys.executable, "-c", MEMORY_SCRIPT, *make_arguments(small, queries)]
            peak = int(subprocess.check_output(command)) * (1 if sys.platform == "darwin" else 1024)
            print_row(f"{row_count:,}", f"{peak / 1e6:.0f} MB")
