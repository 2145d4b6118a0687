"""Makes ratings.csv, and factors.csv: NumPy's answer for --rank 3 --max-iter 4."""

import numpy as np

rng = np.random.default_rng(1)
users, items = np.nonzero(rng.random((14, 9)) < 0.5)
ratings = rng.integers(1, 6, len(users))
np.savetxt("ratings.csv", np.c_[users, items, ratings], "%d", ",", header="user,item,rating", comments="")


def fit(rows, columns, others):
    factors = []
    for row in range(rows.max() + 1):
        y, r = others[columns[rows == row]], ratings[rows == row]
        factors.append(np.linalg.solve(y.T @ y + 0.1 * len(r) * np.eye(3), y.T @ r))
    return np.array(factors)


v = np.sin(np.outer(np.arange(9) + 1, np.arange(3) + 1))
for _ in range(4):
    u = fit(users, items, v)
    v = fit(items, users, u)
with open("factors.csv", "w") as out:
    for side, factors in ("user", u), ("item", v):
        for id, factor in enumerate(factors):
            print(f"{side} {id}", *factor, sep=",", file=out)
