"""Test metrics, time and memory of `gaedist train train.parquet --out RUN`, with no other option.

python benchmarks/defaults.py DIR...      each DIR holds train.parquet and test.parquet
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from measure import GAEDIST, measure, show

for data in map(Path, sys.argv[1:]):
    with TemporaryDirectory() as run:
        trained = measure(*GAEDIST, "train", data / "train.parquet", "--out", run, "--json")
        tested = measure(*GAEDIST, "evaluate", run, data / "test.parquet", "--json")
    show(
        data=data.name,
        **{metric: tested.get(metric) for metric in ("rmse", "ndcg@20", "recall@20")},
        biases_rmse=tested["baselines"].get("biases", {}).get("rmse"),
        popularity_ndcg=tested["baselines"]["popularity"]["ndcg@20"],
        **{figure: trained[figure] for figure in ("wall_seconds", "train_seconds", "peak_gib", "epochs")},
        evaluate_seconds=tested["wall_seconds"],
    )
