"""Cornac's matrix factorisation from train.parquet, and its RMSE on test.parquet.

``seconds`` is the fit alone, and ``from_file_seconds`` adds reading and shuffling. Neither has the test.
"""

import argparse
import json
import time
from pathlib import Path

import cornac
import numpy as np
import pyarrow.parquet as pq


def columns(file: Path) -> list[np.ndarray]:
    table = pq.read_table(file)
    return [table[name].to_numpy() for name in ("user", "item", "rating")]


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", type=Path)
for option, default in {"k": 32, "epochs": 40, "lr": 0.005, "l2": 0.03}.items():
    parser.add_argument(f"--{option}", type=type(default), default=default)
given = parser.parse_args()
test_users, test_items, truth = columns(given.data / "test.parquet")

began = time.perf_counter()
users, items, ratings = columns(given.data / "train.parquet")
shuffled = np.random.default_rng(0).permutation(len(users))
triples = users[shuffled].astype(np.int64), items[shuffled].astype(np.int64), ratings[shuffled].astype("f4")
del shuffled
counts = int(max(users.max(), test_users.max())) + 1, int(max(items.max(), test_items.max())) + 1
data = cornac.data.Dataset(*counts, *({node: node for node in range(count)} for count in counts), triples)
model = cornac.models.MF(k=given.k, max_iter=given.epochs, learning_rate=given.lr, lambda_reg=given.l2)
loaded = time.perf_counter()
model.fit(data)
fitted = time.perf_counter()

scores = np.einsum("ek,ek->e", model.u_factors[test_users], model.i_factors[test_items])
scores += model.global_mean + model.u_biases[test_users] + model.i_biases[test_items]
rmse = float(np.sqrt(np.mean((scores.clip(ratings.min(), ratings.max()) - truth) ** 2)))
print(json.dumps({"rmse": rmse, "seconds": fitted - loaded, "from_file_seconds": fitted - began}))
