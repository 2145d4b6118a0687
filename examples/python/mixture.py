"""A mixture of K Gaussians with full covariances, fitted by expectation-maximisation.

The first iteration only measures the data, so that the components can start inside it.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Model = dict[str, Any]

K = 3


def start(columns: list[str]) -> Model:
    size = len(columns)
    return {"weights": np.ones(1), "means": np.zeros((1, size)), "covariances": np.eye(size)[None], "likelihood": -np.inf}


def step(X: Array, model: Model) -> Model:
    offsets = X - model["means"][:, None]  # components x rows x columns
    roots = np.linalg.cholesky(model["covariances"])
    squares = ((offsets @ np.linalg.inv(roots).swapaxes(1, 2)) ** 2).sum(axis=2)
    scales = np.log(model["weights"]) - np.linalg.slogdet(2 * np.pi * model["covariances"])[1] / 2
    densities = scales[:, None] - squares / 2
    likelihoods = np.logaddexp.reduce(densities)
    shares = np.exp(densities - likelihoods)
    weighted = shares[:, :, None] * offsets
    return {"sizes": shares.sum(axis=1), "sums": weighted.sum(axis=1), "squares": weighted.swapaxes(1, 2) @ offsets, "likelihood": likelihoods.sum()}


def merge(model: Model, total: Model) -> Model:
    sizes = total["sizes"] + 1e-12  # a component may lose all its rows
    moves = total["sums"] / sizes[:, None]
    means = model["means"] + moves
    covariances = total["squares"] / sizes[:, None, None] - moves[:, :, None] * moves[:, None] + 1e-6 * np.eye(means.shape[1])
    if len(sizes) < K:  # spread the components along the direction in which the data vary most
        variances, directions = np.linalg.eigh(covariances[0])
        means = means + np.linspace(-1, 1, K)[:, None] * np.sqrt(variances[-1]) * directions[:, -1]
        return {"weights": np.full(K, 1 / K), "means": means, "covariances": covariances.repeat(K, axis=0) / K, "likelihood": -np.inf}
    return {"weights": sizes / sizes.sum(), "means": means, "covariances": covariances, "likelihood": total["likelihood"] / sizes.sum()}


def done(old: Model, new: Model) -> bool:
    return bool(abs(new["likelihood"] - old["likelihood"]) < 1e-6)
