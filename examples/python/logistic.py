"""Logistic regression by gradient descent. The table's last column is the class, 0 or 1.

The result is a weight for each other column, then the intercept.
"""

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]


def start(columns: list[str]) -> Array:
    return np.zeros(len(columns))


def step(X: Array, weights: Array) -> tuple[Array, int]:
    features, classes = X[:, :-1], X[:, -1]
    miss = 1 / (1 + np.exp(-(features @ weights[:-1] + weights[-1]))) - classes
    return np.append(miss @ features, miss.sum()), len(X)


def merge(weights: Array, total: tuple[Array, int]) -> Array:
    gradient, rows = total
    return weights - gradient / rows


def done(old: Array, new: Array) -> bool:
    return bool(np.linalg.norm(new - old) < 1e-6)
