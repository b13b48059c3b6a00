"""Time to a test RMSE on the generated 10 M graph: configs/fast.yaml beside PyG and DGL.

For each side it is the smallest training budget, on a ladder, that reaches the RMSE, with the learning
rate decaying over the budget. Loading and start-up are left out. Only gaedist is charged for its
validation checks and for a pass that encodes all users.
"""

import argparse
import time
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

from measure import ROOT, generated, measure, show

import gaedist
from gaedist.parallel.group import Group
from gaedist.runs import Run
from gaedist.sampling import own_users, sweep
from gaedist.storage import place

RUNG = 1.2
PEER_SECONDS = 60
PEER_SETTINGS = [
    ("--batch", 65536, "--lr", 0.03),
    ("--batch", 131072, "--lr", 0.04),
    ("--batch", 65536, "--lr", 0.03, "--fanout", 1),
]

Trial = Callable[[float], tuple[float, float]]
"""From a budget to the test RMSE and the seconds that it took."""


def time_to(target: float, trial: Trial, budget: float) -> float | None:
    ladder = [budget * RUNG**rung for rung in range(8)]
    enough = next((each for each in ladder if trial(each)[0] <= target), None)
    while enough and enough <= budget and trial(enough / RUNG)[0] <= target:
        enough /= RUNG
    return enough and trial(enough)[1]


def encoding_seconds(folder: str, gpu: bool) -> float:
    """For the codes of all users, which the peers have at hand when training ends."""
    run, group = Run.open(place(folder)), Group.alone(gpu)
    graph = run.graph()
    head, users = run.head("rating", graph, group), own_users(graph, group)
    next(sweep(graph, group, users[:1]))  # loading, to a GPU too, is left out for all sides
    began = time.perf_counter()
    for _, rows in sweep(graph, group, users):
        head.codes(rows.edges).sum().item()
    return time.perf_counter() - began


@cache
def ours(data: Path, epochs: float, gpu: bool = False, settings: tuple[str, ...] = ()) -> tuple[float, float]:
    with TemporaryDirectory() as run:
        options = {"config": ROOT / "configs/fast.yaml", "set": [*settings, f"train.epochs={epochs}"]}
        report = gaedist.train(data / "train.parquet", run, test=data / "test.parquet", gpu=gpu, **options)
        seconds = report["train_seconds"] + encoding_seconds(run, gpu)
    show(
        side="gaedist",
        epochs=epochs,
        rmse=report["rmse"],
        seconds=seconds,
        edges_per_second=report["edges_per_second"],
    )
    return report["rmse"], seconds


@cache
def peer(
    name: str, python: Path, data: Path, settings: tuple[object, ...], seconds: float
) -> tuple[float, float]:
    result = measure(
        python, ROOT / "benchmarks/peer_gnn.py", name, data, "--seconds", seconds, "--checks", 1, *settings
    )
    show(
        side=name,
        settings=settings,
        **{key: result[key] for key in ("rmse", "seconds", "ratings_per_second")},
    )
    return result["rmse"], result["seconds"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path, help="holds the environments pyg and dgl, and gets the data")
    parser.add_argument("--rmse", type=float, default=0.780)
    arguments = parser.parse_args()
    data = generated(arguments.work / "10m", "--users", 48_000)

    ours(data, 0.1)  # compiles or loads the kernels
    own_seconds = time_to(arguments.rmse, partial(ours, data), budget=2)
    for name in ("pyg", "dgl"):
        run = partial(peer, name, arguments.work / name / "bin/python", data)
        best = min(PEER_SETTINGS, key=lambda settings: run(settings, PEER_SECONDS))
        seconds = time_to(arguments.rmse, partial(run, best), PEER_SECONDS)
        ratio = seconds and own_seconds and seconds / own_seconds
        show(
            target=arguments.rmse,
            peer=name,
            peer_seconds=seconds,
            gaedist_seconds=own_seconds,
            times_faster=ratio,
        )


if __name__ == "__main__":
    main()
