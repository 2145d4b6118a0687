"""Runs the functions of examples/python/logistic.py in one process, on Dask and on PySpark.

The arguments are the peer, the script, the table, the number of iterations and the file for the weights.
It prints the peer's version and the seconds of each iteration.
"""

import json
import os
import runpy
import sys
from collections.abc import Callable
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
    from pyarrow import csv

    table = csv.read_csv(table_path, csv.ReadOptions(autogenerate_column_names=True))
    rows = -(-len(table) // pieces)
    batches = table.slice(piece * rows, rows).to_batches()
    return np.ascontiguousarray(np.concatenate([batch.to_tensor().to_numpy() for batch in batches]))


def on_numpy() -> None:
    X = read(0, 1)
    iterate(f"NumPy {np.__version__}", X.shape[1], lambda weights: [step(X, weights)])


def on_dask() -> None:
    import dask
    from distributed import Client, LocalCluster

    dask.config.set({"distributed.worker.profile.enabled": False})
    cluster = LocalCluster(
        n_workers=1, threads_per_worker=cores, processes=False, protocol="tcp://", host="127.0.0.1",
        dashboard_address="127.0.0.1:0", scheduler_kwargs={"dashboard": False},
    )  # fmt: skip
    with cluster, Client(cluster) as client:
        chunks = client.map(read, range(cores), pieces=cores)
        columns = client.submit(lambda X: X.shape[1], chunks[0]).result()
        iterate(f"Dask {dask.__version__}", columns, lambda weights: client.gather(client.map(step, chunks, weights=weights, pure=False)))


def on_pyspark() -> None:
    os.environ.update(PYSPARK_PYTHON=sys.executable, SPARK_LOCAL_IP="127.0.0.1")
    from pyspark import SparkConf, SparkContext

    settings = {"spark.ui.enabled": "false", "spark.driver.memory": "4g", "spark.rdd.compress": "false"}
    with SparkContext(f"local[{cores}]", "logistic", conf=SparkConf().setAll(list(settings.items()))) as spark:
        # Blocks of rows as arrays, which is far quicker than a record for each row.
        blocks = spark.parallelize(range(cores), cores).flatMap(lambda i: np.array_split(read(i, cores), 16)).cache()
        columns = blocks.map(lambda X: X.shape[1]).collect()[0]
        iterate(f"PySpark {spark.version}", columns, lambda weights: blocks.map(lambda X: step(X, weights)).collect())


{"numpy": on_numpy, "dask": on_dask, "pyspark": on_pyspark}[peer]()
