"""GC-MC's test errors with the configs in configs/papers, beside biases and the published full-batch figures.

DATA_DIR holds the folders ml-100k, ml-1m, douban, flixster and yahoo-music. Runs in OUT are resumed.
"""

import argparse
from pathlib import Path

from measure import ROOT, show

import gaedist

U1 = {"data": "ml-100k/u1.base", "test": "ml-100k/u1.test"}
FEATURES = {"item_features": "ml-100k/u.item", "user_features": "ml-100k/u.user"}
CASES = {  # the config, the files, and the published RMSE
    "ml-100k": ("ml-100k", U1, 0.910),
    "ml-100k-features": ("ml-100k", U1 | FEATURES, 0.905),
    "ml-1m": ("ml-1m", {"data": "ml-1m/ratings.tsv"}, 0.832),
    "douban": ("douban", {"data": "douban"}, 0.734),
    "flixster": ("flixster", {"data": "flixster"}, 0.917),
    "yahoo-music": ("yahoo-music", {"data": "yahoo-music"}, 20.5),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data_dir", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--data", nargs="+", choices=CASES, default=list(CASES), help="only these")
    parser.add_argument("--seeds", type=int, help="report the mean of so many runs")
    parser.add_argument("--gpu", action="store_true")
    args = parser.parse_args()
    for name in args.data:
        config, files, published = CASES[name]
        report = gaedist.train(
            out=args.out / name,
            config=ROOT / f"configs/papers/gcmc-{config}.yaml",
            seeds=args.seeds,
            gpu=args.gpu,
            **{option: args.data_dir / file for option, file in files.items()},
        )
        show(
            data=name,
            rmse=report["rmse"],
            deviation=report.get("deviation", {}).get("rmse"),
            published=published,
            biases=report["baselines"]["biases"]["rmse"],
            train_seconds=report.get("train_seconds"),
        )


if __name__ == "__main__":
    main()
