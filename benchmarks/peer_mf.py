"""Cornac's matrix factorisation, from the file to its test RMSE. It needs cornac, pandas and pyarrow.

python benchmarks/peer_mf.py DIR EPOCHS LR L2
"""

import json
import sys
import time
from pathlib import Path

import cornac
import numpy as np
import pandas as pd

began, (folder, epochs, lr, l2) = time.perf_counter(), sys.argv[1:]
train, test = (pd.read_parquet(Path(folder, f"{name}.parquet")) for name in ("train", "test"))
train = train.sample(frac=1, random_state=0)
users, items = (int(max(train[side].max(), test[side].max())) + 1 for side in ("user", "item"))
columns = (
    np.array(train["user"], np.int64),
    np.array(train["item"], np.int64),
    np.array(train["rating"], float),
)
data = cornac.data.Dataset(users, items, *({at: at for at in range(n)} for n in (users, items)), columns)
loaded = time.perf_counter()
model = cornac.models.MF(k=32, max_iter=int(epochs), learning_rate=float(lr), lambda_reg=float(l2)).fit(data)
fitted = time.perf_counter()

user, item = test["user"].to_numpy(), test["item"].to_numpy()
scores = (model.u_factors[user] * model.i_factors[item]).sum(1)
scores += model.global_mean + model.u_biases[user] + model.i_biases[item]
errors = scores.clip(columns[2].min(), columns[2].max()) - test["rating"]
figures = {"seconds": fitted - loaded, "from_file_seconds": fitted - began}
print(json.dumps({"rmse": float((errors**2).mean() ** 0.5), **figures}))
