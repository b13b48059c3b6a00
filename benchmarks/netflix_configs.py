"""Train the models in configs/netflix on the generated 100 M graph, from the file to the test's RMSE."""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

from measure import GAEDIST, ROOT, generated, measure, show

CONFIGS = {file.stem: file for file in sorted((ROOT / "configs/netflix").glob("*.yaml"))}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path, help="gets the generated data")
    parser.add_argument("--models", nargs="+", choices=CONFIGS, default=list(CONFIGS))
    args = parser.parse_args()
    data = generated(args.work / "100m")
    for name in args.models:
        with TemporaryDirectory(dir=args.work) as out:
            files = data / "train.parquet", "--test", data / "test.parquet", "--out", out
            report = measure(*GAEDIST, "train", *files, "--config", CONFIGS[name], "--json")
        figures = {key: report[key] for key in ("rmse", "train_seconds", "wall_seconds", "peak_gib")}
        show(model=name, biases=report["baselines"]["biases"]["rmse"], **figures)
