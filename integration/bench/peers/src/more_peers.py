"""The peers that the benchmark times itself. The first argument names a function, and the rest are its own.

A peer prints its version once its result is written, which stops the clock.
Imports are local, so that each pays only for its own.
"""

import sys
from collections.abc import Callable


def kmeans_parquet(path: str, init: str, iterations: str, part: str) -> None:
    import numpy as np
    import sklearn
    from pyarrow import parquet
    from sklearn.cluster import KMeans

    table = parquet.read_table(path)
    points = np.empty(table.shape)
    batches = table.to_batches(max_chunksize=2048)  # Small enough to transpose in the processor's cache.
    np.concatenate([batch.to_tensor().to_numpy() for batch in batches], out=points)
    start = np.loadtxt(init, delimiter=",")
    model = KMeans(len(start), init=start, n_init=1, max_iter=int(iterations), tol=0, copy_x=False).fit(points)
    np.savetxt(part, model.cluster_centers_, "%.17g", ",")
    print("scikit-learn", sklearn.__version__, flush=True)


def smacof(path: str, init: str, iterations: str, part: str) -> None:
    import numpy as np
    import sklearn
    from pyarrow import csv
    from sklearn import manifold

    table = csv.read_csv(path, csv.ReadOptions(autogenerate_column_names=True, block_size=16 << 20))
    distances = np.concatenate([batch.to_tensor().to_numpy() for batch in table.to_batches()])
    start = np.loadtxt(init, delimiter=",")
    points, _ = manifold.smacof(distances, init=start, n_init=1, max_iter=int(iterations), eps=0)
    np.savetxt(part, points, "%.17g", ",")
    print("scikit-learn", sklearn.__version__, flush=True)


def to_parquet(path: str, target: str) -> None:
    """Save a CSV file as Parquet, with pyarrow's defaults."""
    from pyarrow import csv, parquet

    parquet.write_table(csv.read_csv(path, csv.ReadOptions(autogenerate_column_names=True)), target)


COMMANDS: dict[str, Callable[..., None]] = {
    "kmeans_parquet": kmeans_parquet,
    "smacof": smacof,
    "to_parquet": to_parquet,
}

if __name__ == "__main__":
    COMMANDS[sys.argv[1]](*sys.argv[2:])
