"""Fit plus predict, and a grid search, against scikit-learn's pipeline."""

from typing import Any

from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from unitfree import Classifier
from unitfree import sklearn as adapters

from .data import load_real
from .peers import THREAD_COUNT
from .timing import compare_with_peers, print_accuracies, print_header


def make_peer_pipeline(job_count: int) -> Any:
    return make_pipeline(StandardScaler(), KNeighborsClassifier(n_jobs=job_count))


def benchmark_dataset(name: str) -> tuple[float, float]:
    train, queries, labels, expected = load_real(name)

    def make_predict_call(model: Any) -> Any:
        return lambda: model.fit(train, labels).predict(queries)

    def make_grid_search_call(model: Any, parameter: str) -> Any:
        return lambda: GridSearchCV(model, {parameter: [1, 5, 15]}, cv=3).fit(train, labels)

    def predict_directly() -> Any:
        return Classifier.fit(train, labels, constant="drop").predict(queries)

    adapter = adapters.KNeighborsClassifier(constant="drop")
    adapter_pipeline = make_pipeline(adapters.StandardScaler(constant="drop"), adapter)
    peer_calls = {
        f"n_jobs={job_count}": make_predict_call(make_peer_pipeline(job_count))
        for job_count in {1, THREAD_COUNT}
    }
    compare_with_peers(f"{name}, Classifier", predict_directly, peer_calls)
    compare_with_peers(f"{name}, adapter", make_predict_call(adapter), peer_calls)
    compare_with_peers(f"{name}, pipeline of both adapters", make_predict_call(adapter_pipeline), peer_calls)
    peer_searches = {
        f"n_jobs={job_count}": make_grid_search_call(
            make_peer_pipeline(job_count), "kneighborsclassifier__n_neighbors"
        )
        for job_count in {1, THREAD_COUNT}
    }
    compare_with_peers(f"{name}, GridSearchCV", make_grid_search_call(adapter, "n_neighbors"), peer_searches)
    return (predict_directly() == expected).mean(), (peer_calls["n_jobs=1"]() == expected).mean()


def run_section() -> None:
    print_header()
    print_accuracies({name: benchmark_dataset(name) for name in ("diamonds", "flights", "digits")})
