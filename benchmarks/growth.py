"""An epoch's time and memory for one preset of each class, on 1 M and on 10 M generated edges.

python benchmarks/growth.py WORK [PRESET...]
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from measure import GAEDIST, generated, measure, show

import gaedist

PRESETS = ["ncf", "cdae", "autorec", "cf_nade", "vbpr", "cdl", "convmf", "gru4rec", "timesvdpp"]


def graph_of(work: Path, users: int) -> str:
    """With random times, and with a random vector and text for each item."""
    table, rng = (
        pq.read_table(generated(work / f"users-{users}", "--users", users) / "train.parquet"),
        np.random.default_rng(0),
    )
    table, items = (
        table.append_column("time", pa.array(rng.integers(10**9, 2 * 10**9, len(table)))),
        table["item"].unique(),
    )
    plots = [" ".join(f"word{each}" for each in rng.zipf(1.3, 24) % 2000) for _ in items]
    features = pa.table({"item": items, "looks": list(rng.normal(size=(len(items), 32))), "plot": plots})
    return gaedist.prepare(table, work / f"growth-{users}", item_features=features)["graph"]


def main(work: Path, presets: list[str]) -> None:
    for users in (4800, 48_000):
        graph = graph_of(work, users)
        for name in presets or PRESETS:
            with TemporaryDirectory(dir=work) as run:
                report = measure(
                    *GAEDIST,
                    "train",
                    graph,
                    "--out",
                    run,
                    "--model",
                    name,
                    "--set",
                    "train.epochs=1",
                    "--json",
                )
            show(model=name, users=users, **{key: report[key] for key in ("train_seconds", "peak_gib")})


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
