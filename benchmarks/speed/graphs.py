"""Neighbour graphs of the training rows, as input for LocalOutlierFactor and DBSCAN."""

from typing import Any

from sklearn import neighbors
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from unitfree import sklearn as adapters

from .data import Array, load_real
from .peers import THREAD_COUNT
from .timing import Call, compare_with_peers, print_header


def benchmark_graph(workload: str, table: Array, name: str, **options: Any) -> None:
    def make_peer_call(job_count: int) -> Call:
        pipeline = make_pipeline(StandardScaler(), getattr(neighbors, name)(n_jobs=job_count, **options))
        return lambda: pipeline.fit_transform(table)

    transformer = getattr(adapters, name)(**options)
    neighbours_per_row = transformer.fit_transform(table).nnz / len(table)
    peer_calls = {f"n_jobs={job_count}": make_peer_call(job_count) for job_count in {1, THREAD_COUNT}}
    compare_with_peers(
        f"{workload}, {neighbours_per_row:.0f} neighbours a row",
        lambda: transformer.fit_transform(table),
        peer_calls,
    )


def run_section() -> None:
    print_header()
    flights = load_real("flights")[0]
    benchmark_graph("flights, neighbour graph", flights, "KNeighborsTransformer", n_neighbors=20)
    benchmark_graph("flights, radius graph", flights, "RadiusNeighborsTransformer", radius=0.05)
