"""Standard floating-point implementations, which level `invariant` must accept, and their components."""

import math
from functools import partial

import numpy as np

SMALL_LIMITS = {"work": 1000, "columns": 40, "k": 40}  # These keep a full check fast.


def reject_constant_columns(train):
    if (train.min(axis=0) == train.max(axis=0)).any():
        raise ValueError("a column is constant")


def compute_two_pass_moments(train, ddof=0):
    return train.mean(axis=0), train.std(axis=0, ddof=ddof)


def compute_welford_moments(train, ddof=0):
    mean, sum_of_squares = np.zeros((2, train.shape[1]), train.dtype)
    for count, row in enumerate(train, 1):
        delta = row - mean
        mean += delta / count
        sum_of_squares += delta * (row - mean)
    return mean, np.sqrt(sum_of_squares / (len(train) - ddof))


def compute_fsum_moments(train, ddof=0):
    mean = np.array([math.fsum(column) for column in train.T]) / len(train)
    sum_of_squares = np.array([math.fsum(column) for column in (train - mean).T ** 2])
    return mean, np.sqrt(sum_of_squares / (len(train) - ddof))


def divide_by_sigma(points, mu, sigma):
    return (points - mu) / sigma


def multiply_by_reciprocal(points, mu, sigma):
    return (points - mu) * (1 / sigma)


def make_reduce(
    compute_moments=compute_two_pass_moments, standardise=divide_by_sigma, guard=reject_constant_columns
):
    def reduce(train):
        guard(train)
        mu, sigma = compute_moments(train)
        return lambda points: standardise(points, mu, sigma)

    return reduce


def compute_squared_distances(rows, queries):
    return ((queries[:, None] - rows) ** 2).sum(axis=2)


def make_nearest(reduce, metric=compute_squared_distances):
    def nearest(train, queries, k):
        transform = reduce(train)
        return metric(transform(train), transform(queries)).argsort(axis=1, kind="stable")[:, :k]

    return nearest


def make_implementations(ddof):
    components = {
        "two_pass": (compute_two_pass_moments, divide_by_sigma),
        "welford": (compute_welford_moments, divide_by_sigma),
        "fsum": (compute_fsum_moments, divide_by_sigma),
        "reciprocal": (compute_two_pass_moments, multiply_by_reciprocal),
    }
    reducers = {
        name: make_reduce(partial(compute_moments, ddof=ddof), standardise)
        for name, (compute_moments, standardise) in components.items()
    }
    return {name: (reduce, make_nearest(reduce)) for name, reduce in reducers.items()}
