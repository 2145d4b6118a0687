"""The peers of components and paths. Arguments: WORKLOAD PEER INPUT OUTPUT CORES, and two that are ignored.

They run in an environment of their own, since NetworKit needs another Python than Spark does.
Paths start at node 0. Imports are local, so that a peer pays only for its own.
"""

import os
import sys
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import csv

from python_peers import report

Ints = NDArray[np.integer[Any]]
# A peer returns its version, and each node's component or distance, which is -1 if it is not reached.
Answer = tuple[str, Ints]


def first_nodes(labels: Ints) -> Ints:
    """Name each component after its first node, as Whorl does."""
    first = np.empty(int(labels.max()) + 1, np.int32)
    first[labels[::-1]] = np.arange(len(labels) - 1, -1, -1)
    return first[labels]


def by_level(n: int, order: Ints, starts: list[int]) -> Ints:
    """Turn the order of a breadth-first search, and where each level starts in it, into distances."""
    distances = np.full(n, -1, np.int32)
    distances[order] = np.repeat(np.arange(len(starts) - 1), np.diff(starts))
    return distances


def scipy_graph(n: int, source: Ints, target: Ints) -> Any:
    from scipy.sparse import csr_array

    rows = np.searchsorted(source, np.arange(n + 1, dtype=np.int32)).astype(np.int32)  # gen orders edges by source.
    return csr_array((np.ones(len(target)), target, rows), shape=(n, n))


def components_scipy(n: int, source: Ints, target: Ints) -> Answer:
    import scipy
    from scipy.sparse.csgraph import connected_components

    return scipy.__version__, first_nodes(connected_components(scipy_graph(n, source, target), connection="weak")[1])


def paths_scipy(n: int, source: Ints, target: Ints) -> Answer:
    """A breadth-first search, which is quicker than dijkstra(unweighted=True)."""
    import scipy
    from scipy.sparse.csgraph import breadth_first_order

    order, parents = breadth_first_order(scipy_graph(n, source, target), 0)
    place = np.empty(n, np.int32)
    place[order] = np.arange(len(order))
    parent_places, starts = place[parents[order[1:]]], [0, 1]
    while starts[-1] < len(order):
        starts.append(1 + int(np.searchsorted(parent_places, np.int32(starts[-1]))))
    return scipy.__version__, by_level(n, order, starts)


def igraph_graph(n: int, source: Ints, target: Ints) -> Any:
    import igraph

    return igraph.Graph(n, np.column_stack((source, target)).astype(np.int64), directed=True)


def components_igraph(n: int, source: Ints, target: Ints) -> Answer:
    import igraph

    labels = igraph.GraphBase.connected_components(igraph_graph(n, source, target), "weak")
    return igraph.__version__, first_nodes(np.array(labels))


def paths_igraph(n: int, source: Ints, target: Ints) -> Answer:
    import igraph

    order, starts, _ = igraph_graph(n, source, target).bfs(0)
    return igraph.__version__, by_level(n, np.array(order), starts)


def networkit_graph(n: int, source: Ints, target: Ints, directed: bool) -> Any:
    import networkit

    graph = networkit.Graph(n, directed=directed)
    graph.addEdges((source.astype(np.uint64), target.astype(np.uint64)))
    return graph


def components_networkit(n: int, source: Ints, target: Ints) -> Answer:
    import networkit

    graph = networkit_graph(n, source, target, False)  # The algorithm does not keep it alive.
    found = networkit.components.ParallelConnectedComponents(graph)
    found.run()
    return networkit.__version__, first_nodes(np.array(found.getPartition().getVector()))


def paths_networkit(n: int, source: Ints, target: Ints) -> Answer:
    import networkit

    search = networkit.distance.BFS(networkit_graph(n, source, target, True), 0, storePaths=False)
    distances = np.asarray(search.run().getDistances(asarray=True))
    return networkit.__version__, np.where(distances < n, distances, -1).astype(np.int32)


def main() -> None:
    workload, peer, path, output = sys.argv[1:5]
    table = csv.read_csv(
        path,
        csv.ReadOptions(column_names=["source", "target"]),
        csv.ParseOptions(delimiter="\t"),
        csv.ConvertOptions(column_types={"source": pa.int32(), "target": pa.int32()}),
    )
    source, target = (column.to_numpy() for column in table.columns)
    version, values = globals()[f"{workload}_{peer}"](int(max(source[-1], target.max())) + 1, source, target)
    nodes = np.flatnonzero(values >= 0)
    os.mkdir(output)
    options = csv.WriteOptions(include_header=False, delimiter="\t")
    csv.write_csv(pa.table({"node": nodes, "value": values[nodes]}), os.path.join(output, "part-00000"), options)
    report(version)


if __name__ == "__main__":
    main()
