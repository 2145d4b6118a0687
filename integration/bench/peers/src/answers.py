"""Write a small input for each built-in job, with the answer of a peer. Whorl takes no part.

    answers.py integration/engine/testdata/answers
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import pdist, squareform
from sklearn.cluster import KMeans
from sklearn.manifold import smacof

KIT = Path(__file__).parent.parent
Rng = np.random.Generator


def kit(*args: object) -> None:
    subprocess.run([KIT / str(args[0]), *map(str, args[1:])], check=True, stdout=subprocess.DEVNULL)


def run_peer(workload: str, peer: str, path: Path, *flags: object) -> None:
    """Save what one of the kit's peers makes of a file as expected.tsv, beside it."""
    with tempfile.TemporaryDirectory() as scratch:
        kit("run", workload, peer, path, "-o", Path(scratch, "out"), *flags)
        shutil.copy(Path(scratch, "out", "part-00000"), path.with_name("expected.tsv"))


def write_json(path: Path, **fields: object) -> None:
    path.write_text(json.dumps(fields) + "\n")


def save(path: Path, rows: NDArray[np.float64]) -> NDArray[np.float64]:
    """Write a table with six decimals, and return the numbers that the file then holds."""
    np.savetxt(path, rows, "%.6f", ",")
    return np.loadtxt(path, delimiter=",")


def fit(folder: Path, rng: Rng) -> KMeans:
    """Cluster blobs that overlap, so that it takes some iterations."""
    centres = rng.normal(size=(6, 4))
    points = save(folder / "points.csv", rng.normal(centres[rng.integers(6, size=300)], 0.9))
    init = save(folder / "init.csv", points[:6])
    return KMeans(6, init=init, n_init=1, tol=0).fit(points)


def kmeans(folder: Path, rng: Rng) -> None:
    model = fit(folder, rng)
    write_json(
        folder / "expected.json",
        input="points.csv",
        k=model.n_clusters,
        iterations=model.n_iter_,
        inertia=model.inertia_,
        sizes=np.bincount(model.labels_).tolist(),
        centroids=model.cluster_centers_.tolist(),
    )


def predict(folder: Path, rng: Rng) -> None:
    model = fit(folder, rng)
    np.savetxt(folder / "expected.tsv", model.predict(save(folder / "new.csv", rng.normal(size=(200, 4)))), "%d")


def mds(folder: Path, rng: Rng) -> None:
    distances = save(folder / "distances.csv", squareform(pdist(rng.normal(size=(24, 5)))))
    init = save(folder / "init.csv", rng.normal(size=(24, 2)))
    points, stress = smacof(distances, init=init, n_init=1, max_iter=50, eps=0, normalized_stress=False)
    write_json(folder / "expected.json", input="distances.csv", stress=stress, coordinates=points.tolist())


def pagerank(folder: Path, _: Rng) -> None:
    kit("gen", "edges", "--nodes", 150, "--edges", 900, "--dir", folder)
    run_peer("pagerank", "scipy", folder / "edges.tsv", "--max-iter", 30)
    write_json(folder / "params.json", input="edges.tsv", max_iter=30, tol=0, tolerance=1e-13)


def write_text(path: Path, rng: Rng) -> Path:
    """Write lines that repeat, are prefixes of each other, and mix cases, digits and scripts."""
    letters = list("abAB07-.éß語𝛑")
    words = ["".join(rng.choice(letters, rng.integers(1, 5))) for _ in range(300)]
    lines = [" ".join(words[(rank - 1) % len(words)] for rank in rng.zipf(1.2, rng.integers(1, 7))) for _ in range(400)]
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")
    return path


def wordcount(folder: Path, rng: Rng) -> None:
    run_peer("wordcount", "duckdb", write_text(folder / "text.txt", rng))


def sort(folder: Path, rng: Rng) -> None:
    run_peer("sort", "gnu", write_text(folder / "text.txt", rng))


def stream(folder: Path, rng: Rng) -> None:
    """Run the commands as one pipeline. The reducer's output shows the order of each key's values."""
    mapper = """awk '{ print $1 "\\t" NF }'"""
    reducer = """awk -F '\\t' '$1 "" != key { key = $1 ""; n = 0 } { print $0 "\\t" ++n }'"""
    with write_text(folder / "text.txt", rng).open() as text, (folder / "expected.tsv").open("w") as out:
        pipeline = f"{mapper} | sort --stable -t '\t' -k 1,1 | {reducer}"
        subprocess.run(pipeline, shell=True, check=True, stdin=text, stdout=out, env=os.environ | {"LC_ALL": "C"})
    write_json(folder / "params.json", input="text.txt", mapper=mapper, reducer=reducer)


def align(folder: Path, rng: Rng) -> None:
    """Score relatives that differ by changed, added and dropped letters, with Whorl's default scores."""
    ancestor = rng.choice(list("ACGT"), 260)
    with (folder / "genes.fasta").open("w") as out:
        for i in range(14):
            gene = np.repeat(ancestor, rng.choice([0, 1, 4], len(ancestor), p=[0.04, 0.94, 0.02]))
            changed = rng.random(len(gene)) < 0.15
            gene[changed] = rng.choice(list("ACGT"), changed.sum())
            out.write(f">{i}\n{''.join(gene[rng.integers(100) : rng.integers(110, len(gene))])}\n")
    scores = folder / "parasail.csv"
    command = "parasail_aligner -a sw -x -d -M 5 -X 4 -o 16 -e 4".split()
    idle, keep_open = os.pipe()  # Any other standard input is taken for a file of sequences.
    subprocess.run([*command, "-f", folder / "genes.fasta", "-g", scores], check=True, stdin=idle)
    os.close(keep_open)
    np.savetxt(folder / "expected.tsv", np.loadtxt(scores, int, delimiter=",", usecols=(0, 1, 4)), "%d", "\t")
    scores.unlink()


JOBS: list[Callable[[Path, Rng], None]] = [kmeans, predict, mds, pagerank, wordcount, sort, stream, align]


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    for seed, job in enumerate(JOBS):
        folder = Path(sys.argv[1], job.__name__, "small")
        folder.mkdir(parents=True, exist_ok=True)
        job(folder, np.random.default_rng(seed))


if __name__ == "__main__":
    main()
