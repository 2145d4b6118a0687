"""Runs the functions of examples/python/logistic.py in one process, on Dask and on PySpark.

The arguments are the peer, the script, the table, the number of iterations and the file for the weights.
It prints the peer's version and the seconds of each iteration.
"""

import json
import os
import runpy
import sys
from collections.abc import Callable
from functools import partial
from time import perf_counter
from typing import Any

peer, script_path, table_path, iterations, part = sys.argv[1:]
cores = len(os.sched_getaffinity(0))
if peer != "numpy":
    os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"  # Tasks are the only parallelism.

import numpy as np  # noqa: E402

script = runpy.run_path(script_path)
step = script["step"]


def iterate(version: str, columns: int, steps: Callable[[Any], list[Any]]) -> None:
    weights, laps = script["start"]([""] * columns), []
    for _ in range(int(iterations)):
        began = perf_counter()
        gradients, rows = zip(*steps(weights), strict=True)
        weights = script["merge"](weights, (sum(gradients), sum(rows)))
        laps.append(perf_counter() - began)
    np.savetxt(part, weights, "%.17g")
    print(json.dumps({"version": version, "laps": laps}), flush=True)


def read(piece: int, pieces: int) -> Any:
    """Return some of the table's rows in Fortran order, in which step is fastest and Whorl keeps them too."""
    from pyarrow import csv

    table = csv.read_csv(table_path, csv.ReadOptions(autogenerate_column_names=True))
    rows = -(-len(table) // pieces)
    batches = table.slice(piece * rows, rows).to_batches()
    return np.asfortranarray(np.concatenate([batch.to_tensor().to_numpy() for batch in batches]))


def on_numpy() -> None:
    X = read(0, 1)
    iterate(f"NumPy {np.__version__}", X.shape[1], lambda weights: [step(X, weights)])


def blocks_of(piece: int) -> list[Any]:
    """Return one core's rows in blocks that stay in the processor's cache between step's two passes."""
    return [np.asfortranarray(block) for block in np.array_split(read(piece, cores), 64)]


def step_all(blocks: list[Any], weights: Any) -> tuple[Any, int]:
    gradients, rows = zip(*(step(block, weights) for block in blocks), strict=True)
    return sum(gradients), sum(rows)


def on_dask_threads() -> None:
    import dask
    from dask.threaded import get

    chunks = [blocks_of(piece) for piece in range(cores)]

    def steps(weights: Any) -> list[Any]:
        graph = {f"step-{i}": (partial(step_all, chunk, weights),) for i, chunk in enumerate(chunks)}
        return list(get(graph, list(graph), num_workers=cores))

    iterate(f"Dask {dask.__version__}", chunks[0][0].shape[1], steps)


def on_dask() -> None:
    import dask
    from distributed import Client, LocalCluster

    dask.config.set({"distributed.worker.profile.enabled": False})
    cluster = LocalCluster(
        n_workers=1, threads_per_worker=cores, processes=False, protocol="tcp://", host="127.0.0.1",
        dashboard_address="127.0.0.1:0", scheduler_kwargs={"dashboard": False},
    )  # fmt: skip
    with cluster, Client(cluster) as client:
        chunks = client.map(blocks_of, range(cores))
        columns = client.submit(lambda blocks: blocks[0].shape[1], chunks[0]).result()
        version = f"Dask {dask.__version__}"
        iterate(version, columns, lambda weights: client.gather(client.map(step_all, chunks, weights=weights, pure=False)))


def on_pyspark() -> None:
    os.environ.update(PYSPARK_PYTHON=sys.executable, SPARK_LOCAL_IP="127.0.0.1")
    from pyspark import SparkConf, SparkContext

    settings = {"spark.ui.enabled": "false", "spark.driver.memory": "4g", "spark.rdd.compress": "false"}
    with SparkContext(f"local[{cores}]", "logistic", conf=SparkConf().setAll(list(settings.items()))) as spark:
        # Blocks of rows as arrays, which is far quicker than a record for each row.
        blocks = spark.parallelize(range(cores), cores).flatMap(blocks_of).cache()
        columns = blocks.map(lambda X: X.shape[1]).collect()[0]
        iterate(f"PySpark {spark.version}", columns, lambda weights: blocks.map(lambda X: step(X, weights)).collect())


{"numpy": on_numpy, "dask": on_dask, "dask-threads": on_dask_threads, "pyspark": on_pyspark}[peer]()
