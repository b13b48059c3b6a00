"""``train --from`` beside training anew, with default settings.

    python benchmarks/continued.py WORK DIR [new_items] [chain]      DIR holds train.parquet and test.parquet

Times are of the Python calls, from the table in memory to the finished run.
"""

import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from measure import show

import gaedist

NEW_ITEMS, LINKS, FIRST_SHARE = 0.2, 30, 0.7

work, data = map(Path, sys.argv[1:3])
train, test = (pd.read_parquet(data / f"{name}.parquet") for name in ("train", "test"))


def trained(name: str, rows: pd.DataFrame, earlier: str | None = None) -> float:
    began = time.perf_counter()
    gaedist.train(rows, work / name, from_=earlier and work / earlier, overwrite=True)
    return time.perf_counter() - began


def new_items(anew_seconds: float) -> None:
    new = train["item"].drop_duplicates().sample(frac=NEW_ITEMS, random_state=0)
    trained("old", train[~train["item"].isin(new)])
    seconds, theirs = trained("grown", train, "old"), test[test["item"].isin(new)]
    rmse = {f"{name}_rmse": gaedist.evaluate(work / name, theirs)["rmse"] for name in ("anew", "grown")}
    ndcg = {f"{name}_ndcg": gaedist.evaluate(work / name, test)["ndcg@20"] for name in ("anew", "grown")}
    show(**rmse, **ndcg, anew_seconds=anew_seconds, grown_seconds=seconds, share=seconds / anew_seconds)


def chain(anew_seconds: float) -> None:
    """Each run gets a hundredth of the ratings more, some of them with new users and items."""
    rng = np.random.default_rng(0)
    arrivals = [rng.random(train[name].max() + 1)[train[name]] for name in ("user", "item")] + [
        rng.random(len(train))
    ]
    order = np.argsort(np.max(arrivals, axis=0))
    shares = np.linspace(FIRST_SHARE, 1, LINKS + 1)
    seconds = [
        trained("chain", train.iloc[order[: round(share * len(train))]], "chain" if link else None)
        for link, share in enumerate(shares)
    ]
    reports = {name: gaedist.evaluate(work / name, test) for name in ("anew", "chain")}
    figures = {
        f"{name}_{metric}": report[metric]
        for metric in ("ndcg@20", "rmse")
        for name, report in reports.items()
    }
    show(links=LINKS, **figures, share=float(np.mean(seconds[1:])) / anew_seconds)


trained("anew", train[:20_000])  # loads the kernels
anew = trained("anew", train)
for part in sys.argv[3:] or ["new_items", "chain"]:
    {"new_items": new_items, "chain": chain}[part](anew)
