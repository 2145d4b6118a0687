"""Makes roads.csv, and distances.tsv: NumPy's answer for --from n0 --weights km."""

import numpy as np

rng = np.random.default_rng(3)
n = 30
source, target, km = rng.integers(n, size=70), rng.integers(n, size=70), rng.integers(1, 100, 70) / 10
with open("roads.csv", "w") as out:
    print("from,to,km", *(f"n{s},n{t},{d}" for s, t, d in zip(source, target, km)), sep="\n", file=out)

distance = np.where(np.arange(n) == 0, 0, np.inf)
for _ in range(n):
    np.minimum.at(distance, target, distance[source] + km)
with open("distances.tsv", "w") as out:
    out.writelines(sorted(f"n{i}\t{np.format_float_positional(d, trim='-')}\n" for i, d in enumerate(distance) if d < np.inf))
