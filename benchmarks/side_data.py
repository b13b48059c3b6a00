"""What side data gives resgae, on test data. DATA_DIR holds the folders ml-100k, flixster and citeulike-t."""

import argparse
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

import pandas as pd
from measure import show

import gaedist
from gaedist.runs import Run
from gaedist.storage import place

COLD_ITEMS = {"split.method": "cold_items", "split.test_share": 0.1, "train.epochs": 30, "train.refit": False}
COLD_USERS, CUTOFF = 1000, 20


def on_ratings(files: dict[str, Path], uses_side_data: bool) -> dict[str, float]:
    with TemporaryDirectory() as out:
        report = gaedist.train(
            out=out, **files, seeds=3, set={"model.heads": "rating", "model.side": uses_side_data}
        )
    return {"rmse": report["rmse"], "deviation": report["deviation"]["rmse"]}


def on_new_items(clicks: Path, features: Path) -> dict[str, float]:
    """Recall when the new items are ranked among themselves, for a sample of users; and among all items."""
    with TemporaryDirectory() as out:
        report = gaedist.train(clicks, out, item_features=features, set=COLD_ITEMS)
        test = Run.open(place(out)).graph().test_rows().to_pandas()
        users, items = (
            test["user"].drop_duplicates().sample(COLD_USERS, random_state=0),
            test["item"].unique(),
        )
        pairs = pd.MultiIndex.from_product([users, items], names=["user", "item"]).to_frame(index=False)
        pairs["score"] = gaedist.predict(out, pairs)["prediction"].to_numpy()
    pairs["is_listed"] = pairs.groupby("user")["score"].rank("first", ascending=False) <= CUTOFF
    recall = test.merge(pairs).groupby("user")["is_listed"].mean().mean()
    return {"among_new": recall, "by_chance": CUTOFF / len(items), "among_all": report["recall@20"]}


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
        for uses_side_data in (False, True):
            show(data=name, side_data=uses_side_data, **on_ratings(files, uses_side_data))

    with TemporaryDirectory() as scratch:
        words, shuffled = folder / "citeulike-t/mult.dat", Path(scratch, "mult.dat")
        lines = words.read_text().splitlines()  # a line's number is its item
        shuffled.write_text("\n".join(Random(0).sample(lines, len(lines))) + "\n")
        for variant, features in (("shuffled words", shuffled), ("words", words)):
            show(
                data="citeulike-t",
                side_data=variant,
                **on_new_items(folder / "citeulike-t/users.dat", features),
            )


if __name__ == "__main__":
    main()
