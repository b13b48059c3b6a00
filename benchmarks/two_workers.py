"""Time to RMSE 0.765 on the generated 100 M graph: two workers of one thread beside one, at the same batch.

    python -m tests.support.offline python benchmarks/two_workers.py WORK

Traffic is read from the loopback interface, so run it in a network namespace of its own.
"""

import sys
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
import pyarrow.parquet as pq
from measure import GAEDIST, ROOT, generated, measure, show

import gaedist

BUDGETS = {2_000_000: 2.0, 500_000: 1.0}  # for a global batch, the epochs that reach the RMSE

work = Path(sys.argv[1])
data, graph = generated(work / "100m"), work / "100m-graph"
config = ["--config", ROOT / "configs/fast.yaml"]
stored = measure(*GAEDIST, "prepare", data / "train.parquet", "--out", graph, *config, "--json")

for (batch_edges, epochs), workers in product(BUDGETS.items(), (1, 2)):
    options = [*config, f"--set=train.batch_edges={batch_edges}", f"--set=train.epochs={epochs}"]
    options += ["--workers", workers, "--threads", 1, "--json"]
    with TemporaryDirectory(dir=work) as run:
        sent = psutil.net_io_counters(pernic=True)["lo"].bytes_sent
        report = measure(
            *GAEDIST, "train", graph, "--out", run, *options, interval=600
        )  # sampling memory would take a share of a core
        sent = psutil.net_io_counters(pernic=True)["lo"].bytes_sent - sent
        test = pq.read_table(data / "test.parquet")
        errors = gaedist.predict(run, test)["prediction"].to_numpy() - test["rating"].to_numpy()
    show(
        batch_edges=batch_edges,
        workers=workers,
        rmse=float((errors**2).mean() ** 0.5),
        train_seconds=report["train_seconds"],
        megabytes_per_step=sent / 1e6 / (epochs * stored["edges"] / batch_edges),
    )
