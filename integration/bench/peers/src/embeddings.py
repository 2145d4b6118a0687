"""k-means on float32 embeddings. The first argument names a function, and the rest are its own.

A peer prints its version once its result is written, which stops the clock.
Imports are local, so that each pays only for its own.
"""

import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Matrix = NDArray[np.float32]
ITERATIONS = 25


def generate(rows: str, dims: str, k: str, folder: str) -> None:
    """Unit vectors around 2,000 topics of very unequal sizes, which fall into 40 fields; k of them as the start.

    The variance along the j-th principal axis falls as 1/j, and the axes are turned at random.
    Half of the variance lies within the topics, so they overlap.
    """
    import pyarrow as pa
    from pyarrow import parquet

    n, d, rng = int(rows), int(dims), np.random.default_rng(1)
    fields, topics = 40, 2000

    def normal(count: int) -> Matrix:
        return rng.standard_normal((count, d), np.float32)

    centres = 0.5 * normal(1) + 0.5 * normal(fields)[rng.integers(fields, size=topics)] + 0.5 * normal(topics)
    sizes = np.arange(1.0, topics + 1) ** -0.8
    points = centres[rng.choice(topics, n, p=sizes / sizes.sum())] + 0.7 * normal(n)
    axes = np.linalg.qr(normal(d))[0] * np.arange(1, d + 1, dtype=np.float32)[:, None] ** -0.5
    points = points @ axes
    points /= np.linalg.norm(points, axis=1, keepdims=True)

    def write(name: str, vectors: Matrix) -> None:
        column = pa.FixedSizeListArray.from_arrays(vectors.ravel(), d)
        parquet.write_table(pa.table({"embedding": column}), Path(folder, name))

    write("embeddings.parquet", points)
    write("init.parquet", points[rng.choice(n, int(k), replace=False)])


def read(path: str) -> Matrix:
    """Small batches are quicker than read_table, and need no second copy of the data."""
    from pyarrow import parquet

    file = parquet.ParquetFile(path, memory_map=True)
    points = np.empty((file.metadata.num_rows, file.schema_arrow[0].type.list_size), np.float32)
    batches = (batch[0].flatten().to_numpy() for batch in file.iter_batches(1024))
    for start, batch in zip(range(0, len(points), 1024), batches, strict=True):
        points[start : start + 1024] = batch.reshape(-1, points.shape[1])
    return points


def finish(centroids: Matrix, part: str, *version: str) -> None:
    with open(part, "wb") as out:
        np.save(out, centroids)
    print(*version, flush=True)


def sklearn_lloyd(path: str, init: str, part: str) -> None:
    import sklearn
    from sklearn.cluster import KMeans

    start = read(init)
    model = KMeans(len(start), init=start, n_init=1, max_iter=ITERATIONS, tol=0, copy_x=False).fit(read(path))
    finish(model.cluster_centers_, part, "scikit-learn", sklearn.__version__)


def faiss_lloyd(path: str, init: str, part: str) -> None:
    import faiss

    points, start = read(path), read(init)
    model = faiss.Kmeans(points.shape[1], len(start), niter=ITERATIONS, max_points_per_centroid=len(points))
    model.train(points, init_centroids=start)
    finish(model.centroids, part, "faiss", faiss.__version__)


def faiss_defaults(path: str, k: str, part: str) -> None:
    """25 iterations from random rows, on at most 256 rows a cluster."""
    import faiss

    points = read(path)
    model = faiss.Kmeans(points.shape[1], int(k))
    model.train(points)
    finish(model.centroids, part, "faiss", faiss.__version__)


def onedal_lloyd(path: str, init: str, part: str) -> None:
    """oneDAL through daal4py, which is the part of scikit-learn-intelex that starts soonest."""
    from importlib.metadata import version

    import daal4py

    start = read(init)
    algorithm = daal4py.kmeans(len(start), ITERATIONS, fptype="float", accuracyThreshold=0, resultsToEvaluate="computeCentroids")
    finish(algorithm.compute(read(path), start).centroids, part, "oneDAL", version("scikit-learn-intelex"))


def inertia(path: str, part: str) -> None:
    """Print the inertia over all rows of the centroids that a peer saved, or that Whorl wrote as CSV."""
    from lloyd import nearest, read_points

    with open(part, "rb") as file:
        is_numpy = file.read(6) == b"\x93NUMPY"
    points, centroids = read(path), np.load(part) if is_numpy else read_points(part)
    points -= centroids.astype(np.float32)[nearest(points, centroids.astype(np.float32))]
    print(np.square(points).sum(dtype=np.float64))


COMMANDS: dict[str, Callable[..., None]] = {
    f.__name__: f for f in (generate, sklearn_lloyd, faiss_lloyd, faiss_defaults, onedal_lloyd, inertia)
}

if __name__ == "__main__":
    COMMANDS[sys.argv[1]](*sys.argv[2:])
