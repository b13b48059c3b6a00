"""The quality of lists on test data, with default settings.

    python benchmarks/lists.py WORK DIR... [--models resgae ease] [--checks]

Each DIR holds train.parquet and test.parquet. Runs are kept in WORK, and a finished one is not trained again.
--checks adds resgae's orders, its explanations, and users who are held out of training.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from measure import show

import gaedist

EXPLAINED, NEW_SHARE = 300, 0.1


def quality(run: Path, data: Path, model: str) -> None:
    trained = gaedist.train(data / "train.parquet", run, model=model)
    tested = gaedist.evaluate(run, data / "test.parquet", by="likelihood")
    metrics = {name: tested.get(name) for name in ("ndcg@20", "recall@20", "rmse")}
    show(
        data=data.name,
        model=model,
        **metrics,
        train_seconds=trained["train_seconds"],
        epochs=trained["epochs"],
    )


def orders(run: Path, data: Path) -> None:
    """Only held-out ratings of 4 and 5 are relevant."""
    reports = {
        by: gaedist.evaluate(run, data / "test.parquet", by=by, relevant=4)
        for by in ("liked", "likelihood", "rating")
    }
    show(data=data.name, **{by: report["ndcg@20"] for by, report in reports.items()})


def explanations(run: Path, data: Path) -> None:
    """How often the top three reasons matter more than three other ratings, drawn from all of the user's."""
    model, rng, wins = gaedist.load(run), np.random.default_rng(0), []
    histories = [own for _, own in pd.read_parquet(data / "train.parquet").groupby("user") if len(own) >= 10]
    for own in (histories[at] for at in rng.choice(len(histories), EXPLAINED, replace=False)):
        history = dict(zip(own["item"], own["rating"], strict=True))
        item = model.recommend(history=history)["item"][rng.integers(20)].as_py()
        reasons = model.explain(None, item, history=history, n=len(history))["item"].to_pylist()[:3]
        rests = (
            {each: rating for each, rating in history.items() if each not in removed}
            for removed in (reasons, rng.choice(own["item"], 3, replace=False))
        )
        top, random = (model.recommend(history=rest, allow=[item])["score"][0].as_py() for rest in rests)
        wins.append(top < random)
    show(data=data.name, explained=len(wins), top_three_matter_more=float(np.mean(wins)))


def new_users(run: Path, data: Path) -> None:
    train, test = (pd.read_parquet(data / f"{name}.parquet") for name in ("train", "test"))
    users = train["user"].drop_duplicates().sample(frac=NEW_SHARE, random_state=0)
    is_new, theirs = train["user"].isin(users), test[test["user"].isin(users)]
    gaedist.train(train[~is_new], without := run.with_name(f"{run.name}-without-some"))
    reports = {
        "trained_on": gaedist.evaluate(run, theirs),
        "new": gaedist.evaluate(without, theirs, history=train[is_new]),
    }
    show(
        data=data.name,
        **{
            f"{name}_{metric}": report[metric]
            for metric in ("ndcg@20", "rmse")
            for name, report in reports.items()
        },
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("work", type=Path)
    parser.add_argument("data", type=Path, nargs="+")
    parser.add_argument("--models", nargs="+", default=["resgae"])
    parser.add_argument("--checks", action="store_true")
    arguments = parser.parse_args()
    for data in arguments.data:
        for model in arguments.models:
            quality(run := arguments.work / f"{data.name}-{model}", data, model)
            for check in (orders, explanations, new_users) if arguments.checks and model == "resgae" else ():
                check(run, data)


if __name__ == "__main__":
    main()
