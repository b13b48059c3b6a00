"""Prepare 1 B ratings and train both default heads for an epoch, beside the same on 100 M.

    python benchmarks/billion.py WORK      needs 40 GB of disk

The large graph is the generated 100 M one ten times over, each time with new user ids.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow.compute as pc
import pyarrow.parquet as pq
from measure import GAEDIST, generated, measure, show

small = generated(Path(sys.argv[1]) / "100m") / "train.parquet"
with TemporaryDirectory(dir=sys.argv[1]) as folder:
    source, large = pq.ParquetFile(small), Path(folder) / "large.parquet"
    with pq.ParquetWriter(large, source.schema_arrow) as writer:
        for copy in range(10):
            for batch in source.iter_batches(2**20):
                writer.write_batch(
                    batch.set_column(0, "user", pc.add(batch["user"], copy * 10**6).cast("int32"))
                )
    for data in (small, large):
        graph, run = f"{folder}/graph-{data.stem}", f"{folder}/run-{data.stem}"
        prepared = measure(*GAEDIST, "prepare", data, "--out", graph, "--json")
        trained = measure(*GAEDIST, "train", graph, "--out", run, "--set=train.epochs=1", "--json")
        show(
            edges=prepared["edges"],
            prepare_seconds=prepared["wall_seconds"],
            prepare_gib=prepared["peak_gib"],
            train_wall_seconds=trained["wall_seconds"],
            edges_per_second=trained["edges_per_second"],
            train_gib=trained["peak_gib"],
            validation_rmse=trained["rmse"],
        )
