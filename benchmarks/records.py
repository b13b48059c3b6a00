"""Test metrics of ``resgae`` with the config that is named after each data set: the mean of three seeds.

    python benchmarks/records.py DATA [NAME...]

DATA has a folder for each, with its published split.
Those of ml-1m and gowalla have train.parquet and test.parquet.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from measure import ROOT, show

import gaedist

FIRST_SPLIT = {"data": "u1.base", "test": "u1.test", "item_features": "u.item", "user_features": "u.user"}

for name in sys.argv[2:] or ("ml-1m", "ml-100k", "douban", "flixster", "gowalla"):
    files = FIRST_SPLIT if name == "ml-100k" else {"data": ""}
    paths = {option: Path(sys.argv[1], name, file) for option, file in files.items()}
    with TemporaryDirectory() as out:
        report = gaedist.train(out=out, **paths, config=ROOT / f"configs/{name}.yaml", seeds=3)
    metric = "rmse" if "rmse" in report else "recall@20"
    show(
        data=name,
        scored_on=report["scored_on"],
        **{metric: report[metric]},
        deviation=report["deviation"][metric],
    )
