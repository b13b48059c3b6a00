"""Repeat the experiments of the S-SmDAERS paper with Tune. Writes OUT/results.json and three plots.

python -m tests.support.offline python benchmarks/ssmdae.py DATA_DIR OUT [--trials N]

DATA_DIR holds the folders ml-1m, netflix-subset and amazon-ratings. The same command again goes on where it
stopped, and a larger budget extends the searches.
"""

import argparse
import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import gaedist
from gaedist.models import preset
from gaedist.parallel.runner import Compute
from gaedist.runs import Run
from gaedist.runtime.cluster import connected
from gaedist.storage import place

DATA = {  # the ratings, how to read them, and the items' features
    "ml-1m": ("ml-1m/ratings.tsv", {"sep": "\t"}, "ml-1m/movies.dat"),
    "netflix-subset": ("netflix-subset/ratings.tsv", {"sep": "\t"}, None),
    "amazon-music": ("amazon-ratings/Digital_Music_5.csv", {"header": None}, None),
}
TEST_SHARE, LIKED = 0.1, 4
SIZES, PAPER_K = [10, 25, 50, 100, 200], 50
CUTOFFS = [20, 50, 100, 200, 300]
MAPS = {
    "lambda_u-lambda_v": {
        "model.lambda_u": [0.01, 0.1, 1, 10, 100],
        "model.lambda_v": [0.1, 1, 10, 100, 1000],
    },
    "lambda_n-lambda_w": {key: [1e-4, 1e-3, 1e-2, 1, 100] for key in ("model.lambda_n", "model.lambda_w")},
}

EVERY_MODEL = {"model.k": PAPER_K, "train.lr": 0.025, "train.max_epochs": 80}
NARROW = {"model.hidden": [63, 63], "model.pretrain_steps": 50, "model.fanout": 64}  # a third of the time
LIKE_MF = {"model.lambda_u": 1.0, "model.lambda_v": 1.25}  # so that model.l2 means the same for all
CONTENDERS = {
    "ssmdae": {"model": "ssmdae"} | NARROW | LIKE_MF,
    "ssmdae-biases": {"model": "ssmdae", "model.biases": True} | NARROW | LIKE_MF,
    "dcr_smdae": {"model": "dcr_smdae"} | NARROW | LIKE_MF,
    "ctr": {"model": "ctr"} | LIKE_MF,
    **{name: {"model": name} for name in ("autosvd", "autosvdpp", "svdpp", "pmf")},
}
UNTUNED = {
    "ssmdae-paper-values": {"model": "ssmdae"} | NARROW | EVERY_MODEL,
    "biases": {"model": "biases"},
    "popularity": {"model": "popularity"},
}

Record = dict[str, Any]


def recalls(lists: pd.DataFrame, liked: pd.DataFrame) -> dict[str, float]:
    """The share of a user's liked test items among the first M of the list, averaged over users."""
    ranks = liked.merge(lists, how="left", on=["user", "item"]).set_index("user")["rank"]
    return {f"recall@{m}": float((ranks <= m).groupby("user").mean().mean()) for m in CUTOFFS}


@dataclass
class Experiments:
    """On one data set. Searches see only validation data; their winners are scored on the test."""

    raw: Path
    name: str
    out: Path
    trials: int

    def __post_init__(self) -> None:
        file, dialect, features = DATA[self.name]
        ratings = pd.read_csv(self.raw / file, usecols=range(3), **dialect)
        ratings.columns = ["user", "item", "rating"]
        test = ratings.sample(frac=TEST_SHARE, random_state=0)
        self.liked, self.graph = test[test["rating"] >= LIKED], self.out / "graph"
        side = {"item_features": self.raw / features} if features else {}
        gaedist.prepare(ratings.drop(test.index), self.graph, test=test, **side)

    def run(self) -> Record:
        untuned = {name: self.train(name, settings) for name, settings in UNTUNED.items()}
        start = preset("mf")().resolved(Run.open(place(self.out / "biases")).graph()).l2
        tuned = {name: self.tune(name, settings, start, PAPER_K) for name, settings in CONTENDERS.items()}
        by_size = {k: self.tune("ssmdae", CONTENDERS["ssmdae"], start, k) for k in SIZES}
        return {"comparison": tuned | untuned, "k": by_size} | (
            {"maps": self.maps()} if self.name == "ml-1m" else {}
        )

    def train(self, name: str, settings: Record) -> Record:
        return self.kept(name, lambda: self.scores(gaedist.train(self.graph, self.out / name, set=settings)))

    def tune(self, name: str, settings: Record, l2: float, k: int) -> Record:
        """Every model starts from mf's λ, and has the same number of trials."""
        spans = {"model.l2": l2} | {key: settings[key] for key in ["model.lambda_v"] if key in settings}
        space = {key: {"low": middle / 10, "high": middle * 10, "log": True} for key, middle in spans.items()}

        def work() -> Record:
            own = settings | {"model.l2": l2, "model.k": k}
            result = self.search(f"{name}-k{k}", own, {"space": space, "trials": self.trials})
            return self.scores(result["winner"]) | {key: result[key] for key in ("params", "trials")}

        return self.kept(f"{name}-k{k}-{self.trials}-trials", work)

    def maps(self) -> Record:
        """In pairs, as in the paper: the second map starts from the best of the first."""
        maps, settings = {}, UNTUNED["ssmdae-paper-values"]
        for name, space in MAPS.items():
            grid = {"space": space, "grid": True}
            result = self.kept(name, lambda: self.search(name, settings, grid))  # noqa: B023
            maps[name], settings = (
                {key: result[key] for key in ("params", "trials")},
                settings | result["params"],
            )
        return maps

    def search(self, name: str, settings: Record, search: Record) -> Record:
        config = {"search": search | {"early_stopping": False, "parallel": 16}}
        return gaedist.tune(self.graph, self.out / name, config=config, set=EVERY_MODEL | settings)

    def scores(self, report: Record) -> Record:
        lists = gaedist.recommend(report["run"], self.liked["user"].unique().tolist(), n=max(CUTOFFS))
        figures = {"rmse": report.get("rmse"), "epochs": report["epochs"].get("rating")}
        return figures | recalls(lists.select(["user", "item", "rank"]).to_pandas(), self.liked)

    def kept(self, name: str, work: Callable[[], Record]) -> Record:
        file = self.out / f"{name}.json"
        if not file.exists():
            print(f"== {self.name}: {name}", flush=True)
            draft = file.with_suffix(".part")
            draft.write_text(json.dumps(work()))
            draft.rename(file)
        return json.loads(file.read_text())


def plot_sizes(results: Record, file: Path) -> None:
    figure, axes = plt.subplots(2, len(results), figsize=(12, 6), layout="constrained", squeeze=False)
    for (name, result), (upper, lower) in zip(results.items(), axes.T, strict=True):
        table = pd.DataFrame(result["k"]).T
        upper.plot(table.index, table["rmse"], "o-")
        upper.set(title=name, ylabel="test RMSE")
        for m in CUTOFFS:
            lower.plot(table.index, table[f"recall@{m}"], "o-", label=f"M = {m}")
        lower.set(ylabel="test recall@M")
    for each in axes.flat:
        each.set(xscale="log", xlabel="K")
        each.set_xticks(SIZES, map(str, SIZES))
        each.minorticks_off()
    figure.legend(*axes[1, 0].get_legend_handles_labels(), loc="outside right lower")
    figure.savefig(file)


def plot_comparison(results: Record, file: Path) -> None:
    figure, axes = plt.subplots(2, len(results), figsize=(14, 7), layout="constrained", squeeze=False)
    for (name, result), (upper, lower) in zip(results.items(), axes.T, strict=True):
        for number, (model, scores) in enumerate(result["comparison"].items()):
            style = {"color": f"C{number}" if number < 10 else "black", "marker": "o"}
            lower.plot(CUTOFFS, [scores[f"recall@{m}"] for m in CUTOFFS], label=model, **style)
            if scores["rmse"]:
                upper.plot([scores["rmse"]], [model], **style)
                upper.annotate(
                    f"{scores['rmse']:.4f}", (scores["rmse"], model), (6, -3), textcoords="offset points"
                )
        upper.set(title=name, xlabel="test RMSE", xmargin=0.3)
        upper.tick_params(labelleft=upper is axes[0, 0])
        upper.invert_yaxis()
        lower.set(xlabel="M", ylabel="test recall@M")
    figure.legend(*axes[1, 0].get_legend_handles_labels(), loc="outside right lower")
    figure.savefig(file)


def plot_maps(maps: Record, file: Path) -> None:
    figure, axes = plt.subplots(1, len(maps), figsize=(11, 4.5), layout="constrained")
    for (name, result), each in zip(maps.items(), axes, strict=True):
        rows, columns = MAPS[name]
        table = pd.DataFrame(result["trials"]).pivot(index=rows, columns=columns, values="rmse")
        each.imshow(
            table,
            cmap="Blues_r",
            alpha=0.6,
            origin="lower",
            vmin=table.min(axis=None),
            vmax=table.min(axis=None) + 0.1,
        )
        for (row, column), rmse in np.ndenumerate(table):
            each.text(column, row, "failed" if np.isnan(rmse) else f"{rmse:.4f}", ha="center", va="center")
        each.set(title="ml-1m, validation RMSE", xlabel=columns, ylabel=rows)
        each.set_xticks(range(table.shape[1]), [f"{value:g}" for value in table.columns])
        each.set_yticks(range(table.shape[0]), [f"{value:g}" for value in table.index])
    figure.savefig(file)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data_dir", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--trials", type=int, default=4, help="for each model and each K; the maps take 50")
    parser.add_argument("--data", nargs="+", choices=DATA, default=list(DATA), help="only these data sets")
    options, results = parser.parse_args(), {}
    out = options.out.resolve()
    with connected(Compute()):  # once, for all searches
        for name in options.data:
            results[name] = Experiments(options.data_dir, name, out / name, options.trials).run()
            (out / "results.json").write_text(json.dumps(results, indent=1))
            print(pd.DataFrame(results[name]["comparison"]).T.drop(columns="trials").to_string())
    plot_sizes(results, out / "k.png")
    plot_comparison(results, out / "comparison.png")
    if "ml-1m" in results:
        plot_maps(results["ml-1m"]["maps"], out / "maps.png")


if __name__ == "__main__":
    main()
