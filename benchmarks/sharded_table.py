"""Each worker's memory with a 4 GiB table on four workers; or a step's time as the table grows.

    python -m tests.support.offline python benchmarks/sharded_table.py WORK [--steps]

A worker's idle size is its peak with a table of 2,000 rows and as few edges.
"""

import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from measure import GAEDIST, measure, show

WIDTH, WORKERS, ITEMS, EDGES_PER_USER = 256, 4, 1_400_000, 500
MODEL = ["model.heads=rating", f"model.k={WIDTH - 2}", "model.history=false", "tables.placement=sharded"]
OPTIONS = [f"--set={each}" for each in (*MODEL, "train.batch_edges=50000", "split.valid_edges=8000")]


def ratings(folder: Path, items: int, edges: int) -> Path:
    rng, numbers = np.random.default_rng(0), np.arange(edges)
    columns = [numbers // EDGES_PER_USER, rng.permutation(numbers % items), rng.integers(1, 6, edges)]
    pq.write_table(pa.table(columns, ["user", "item", "rating"]), folder / "ratings.parquet")
    return folder / "ratings.parquet"


def worker_peaks(items: int) -> dict[str, float]:
    with TemporaryDirectory(dir=sys.argv[1]) as temporary:
        data, run = ratings(Path(temporary), items, items), f"{temporary}/run"
        some = f"{temporary}/some.parquet"
        pq.write_table(pq.read_table(data)[: 400 * EDGES_PER_USER : 5], some)
        commands = {
            "train": [data, "--out", run, *OPTIONS, "--set=train.epochs=1", "--set=checkpoints.seconds=5"],
            "evaluate": [run, some],
            "recommend": [run, "--all", "--out", f"{temporary}/lists.parquet"],
        }
        return {
            name: measure(*GAEDIST, name, *words, "--workers", WORKERS, "--json")["worker_peak_gib"]
            for name, words in commands.items()
        }


def step_milliseconds(items: int) -> float:
    """On one worker, up to the first validation check."""
    with TemporaryDirectory(dir=sys.argv[1]) as temporary:
        data, run = ratings(Path(temporary), items, 2_000_000), Path(temporary) / "run"
        measure(*GAEDIST, "train", data, "--out", run, *OPTIONS, "--set=train.epochs=1", "--json")
        check = json.loads((run / "run.json").read_text())["stages"]["rating"]["checks"][0]
        return 1000 * check["seconds"] / check["step"]


if "--steps" in sys.argv:
    for items in (ITEMS // 4, ITEMS):
        show(items=items, step_milliseconds=step_milliseconds(items))
    sys.exit()
quarter = ITEMS * (3 * WIDTH + 3) * 4 / 2**30 / WORKERS
idle = worker_peaks(2000)
for command, peak in worker_peaks(ITEMS).items():
    show(command=command, idle_gib=idle[command], peak_gib=peak, quarters=(peak - idle[command]) / quarter)
