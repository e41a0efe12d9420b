"""Run the suite on other libraries, each used as its manual suggests. Print every failure.

python benchmarks/conformance.py
"""

import shutil
import subprocess
import warnings
from contextlib import ExitStack
from functools import partial

import faiss
import numpy as np
import pandas as pd
import polars as pl
import scipy
import sklearn
from scipy import stats
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import StandardScaler

from unitfree.testing import Broken, check

# Both directions use binary doubles, so that no decimal conversion error is attributed to scale().
R_SERVER = """
input <- file("stdin", "rb"); output <- file("/dev/stdout", "wb", raw = TRUE)
while (length(size <- readBin(input, "integer", 3))) {
  read_table <- function(rows) matrix(readBin(input, "double", rows * size[3]), rows, byrow = TRUE)
  fit <- scale(read_table(size[1]))
  scaled <- scale(read_table(size[2]), attr(fit, "scaled:center"), attr(fit, "scaled:scale"))
  writeBin(as.vector(t(scaled)), output); flush(output)
}
"""


def fit_sklearn_scaler(train):
    return StandardScaler().fit(train).transform


def search_sklearn(train, queries, k):
    standardise = fit_sklearn_scaler(train)
    return NearestNeighbors(n_neighbors=k).fit(standardise(train)).kneighbors(standardise(queries))[1]


def search_faiss(train, queries, k):
    standardise = fit_numpy_scaler(train)
    index = faiss.IndexFlatL2(train.shape[1])
    index.add(standardise(train))
    return index.search(standardise(queries), k)[1]


def fit_numpy_scaler(train):
    """Fit a scaler that passes the suite, for faiss, which has none."""
    if (np.ptp(train, axis=0) == 0).any():
        raise ValueError("a column is constant")
    mu, sigma = train.mean(axis=0), train.std(axis=0)
    return lambda points: (points - mu) / sigma


def fit_scipy_scaler(train):
    """Use `zscore` for the training rows, and `zmap`, which shares its code, for other points."""
    train = train.copy()
    return lambda points: stats.zscore(train) if np.array_equal(points, train) else stats.zmap(points, train)


def fit_pandas_scaler(train):
    frame = pd.DataFrame(train)
    mu, sigma = frame.mean(), frame.std()
    return lambda points: ((pd.DataFrame(points) - mu) / sigma).to_numpy()


def fit_polars_scaler(train):
    frame = pl.DataFrame(train, orient="row")
    expressions = [(pl.col(column.name) - column.mean()) / column.std() for column in frame]
    return lambda points: pl.DataFrame(points, orient="row").select(expressions).to_numpy()


def make_r_scaler(process):
    def transform(train, points):
        size = np.array([len(train), *points.shape], dtype=np.int32)
        process.stdin.write(size.tobytes() + train.tobytes() + points.tobytes())
        process.stdin.flush()
        reply = process.stdout.read(points.nbytes)
        if len(reply) < points.nbytes:
            raise Broken("the Rscript process closed its output before it replied")
        return np.frombuffer(reply).reshape(points.shape)

    return lambda train: partial(transform, train.copy())


def iter_peers(stack):
    """Yield each library's name and version, and its `reduce`, `nearest` and `ddof` arguments."""
    yield f"scikit-learn {sklearn.__version__}", fit_sklearn_scaler, search_sklearn, 0
    yield f"SciPy {scipy.__version__}", fit_scipy_scaler, None, 0
    yield f"pandas {pd.__version__}", fit_pandas_scaler, None, 1
    yield f"polars {pl.__version__}", fit_polars_scaler, None, 1
    if shutil.which("Rscript") is None:
        print("R is skipped: Rscript is not on PATH")
        return
    version = subprocess.check_output(["Rscript", "-e", "cat(format(getRversion()))"], text=True)
    process = subprocess.Popen(["Rscript", "-e", R_SERVER], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    yield f"R {version}", make_r_scaler(stack.enter_context(process)), None, 1


def main():
    warnings.simplefilter("ignore", RuntimeWarning)  # The report shows the NaN itself.
    with ExitStack() as stack:
        for name, reduce, nearest, ddof in iter_peers(stack):
            for level in ("invariant", "exact"):
                print(f"# {name}, ddof={ddof}\n\n{check(reduce, nearest, ddof, level)}\n", flush=True)
    print(f"# faiss {faiss.__version__}\n\n{check(fit_numpy_scaler, search_faiss, precision='float32')}")


if __name__ == "__main__":
    main()
