"""What side data gives resgae, on test data, as means over three seeds.

DATA_DIR holds the folders ml-100k, flixster and citeulike-t.
"""

import argparse
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from typing import Any

from measure import show

import gaedist

RATINGS = {"model.heads": "rating"}
COLD_ITEMS = {"split.method": "cold_items", "split.test_share": 0.1}


def report(name: str, variant: str, metrics: list[str], **inputs: Any) -> None:
    with TemporaryDirectory() as out:
        result = gaedist.train(out=out, seeds=3, **inputs)
    means = {metric: result[metric] for metric in metrics}
    show(data=name, side_data=variant, **means, deviation=result["deviation"][metrics[0]])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data_dir", type=Path)
    folder = parser.parse_args().data_dir
    names = {"data": "u1.base", "test": "u1.test", "item_features": "u.item", "user_features": "u.user"}
    rated = {
        "ml-100k": {option: folder / "ml-100k" / name for option, name in names.items()},
        "flixster": {"data": folder / "flixster"},
    }
    for name, files in rated.items():
        for variant, side in (("without", False), ("with", True)):
            report(name, variant, ["rmse"], **files, set=RATINGS | {"model.side": side})

    with TemporaryDirectory() as scratch:
        words, shuffled = folder / "citeulike-t/mult.dat", Path(scratch, "mult.dat")
        lines = words.read_text().splitlines()  # a line's number is its item
        shuffled.write_text("\n".join(Random(0).sample(lines, len(lines))) + "\n")
        for variant, features in (("shuffled words", shuffled), ("words", words)):
            files = {"data": folder / "citeulike-t/users.dat", "item_features": features}
            report("citeulike-t, cold items", variant, ["ndcg@20", "recall@20"], **files, set=COLD_ITEMS)


if __name__ == "__main__":
    main()
