"""Time to RMSE 0.765 on the generated 100 M graph: two workers of one thread beside one, at the same batch.

    python -m tests.support.offline python benchmarks/two_workers.py WORK

Traffic is read from the loopback interface, so run it in a network namespace of its own.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
from measure import GAEDIST, ROOT, generated, measure, show

BATCH_EDGES, EPOCHS = 500_000, 1.0

work = Path(sys.argv[1])
data, graph = generated(work / "100m"), work / "100m-graph"
config = ["--config", ROOT / "configs/fast.yaml"]
stored = measure(*GAEDIST, "prepare", data / "train.parquet", "--out", graph, *config, "--json")
config += [f"--set=train.batch_edges={BATCH_EDGES}", f"--set=train.epochs={EPOCHS}"]

seconds = {}
for workers, placement in [(1, "auto"), (2, "replicated"), (2, "sharded")]:
    with TemporaryDirectory(dir=work) as run:
        sent = psutil.net_io_counters(pernic=True)["lo"].bytes_sent
        options = ["--workers", workers, "--threads", 1, f"--set=tables.placement={placement}"]
        report = measure(*GAEDIST, "train", graph, "--out", run, *config, *options, "--json")
        sent = psutil.net_io_counters(pernic=True)["lo"].bytes_sent - sent
        tested = measure(*GAEDIST, "evaluate", run, data / "test.parquet", "--json")
    seconds[workers] = report["train_seconds"]
    show(
        workers=workers,
        placement=placement,
        rmse=tested["rmse"],
        train_seconds=report["train_seconds"],
        speedup=seconds[1] / seconds[workers],
        megabytes_per_step=sent / 1e6 / (EPOCHS * stored["edges"] / BATCH_EDGES),
        peak_gib=report["peak_gib"],
    )
