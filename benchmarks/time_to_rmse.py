"""Time to a test RMSE: configs/fast.yaml beside PyG, DGL and Cornac, on graphs that it was not tuned on.

    python benchmarks/time_to_rmse.py WORK [10m] [100m]

The peers run first, with several settings. Ours is then the smallest budget, on a ladder, that reaches each
peer's best RMSE. Every learning rate decays over its budget. Loading and start-up are left out, and only
gaedist is charged for validation checks and for a pass that encodes all users.

WORK holds the environments pyg, dgl and cornac. Trials go to SIZE-peers.jsonl and SIZE-ours.jsonl.
A peer's trial that is there is not run again, so delete the file for a new sitting.
"""

import argparse
import json
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from measure import GAEDIST, ROOT, generated, measure, show

import gaedist
from gaedist.parallel.group import Group
from gaedist.runs import Run
from gaedist.sampling import own_users, sweep
from gaedist.storage import place

RUNG = 1.2
SHAPES = {
    "10m": ("--users", 70_000, "--items", 12_000, "--mean-degree", 143, "--seed", 7),
    "100m": ("--users", 600_000, "--items", 24_000, "--mean-degree", 167, "--seed", 7),
}
FIRST_EPOCHS = {"10m": 1, "100m": 0.3}
_DENSE = "--fanout 1 --optimizer dense"
PEER_TRIALS = {
    "10m": {
        "pyg": [
            "--batch 65536 --lr 0.03 --fanout 1",
            "--batch 131072 --lr 0.04 --fanout 1",
            f"--batch 131072 --lr 0.03 {_DENSE}",
            *(f"--batch 65536 --lr 0.025 {_DENSE} --seconds {seconds}" for seconds in (15, 60)),
        ],
        "dgl": [
            "--batch 65536 --lr 0.03",
            "--batch 131072 --lr 0.04 --fanout 1",
            *(f"--batch 65536 --lr 0.025 {_DENSE} --seconds {seconds}" for seconds in (15, 60)),
        ],
        "cornac": [
            "",
            "--epochs 20 --lr 0.01",
            "--epochs 60 --lr 0.004",
            "--epochs 40 --l2 0.05 --lr 0.007",
            "--epochs 40 --k 16",
            "--epochs 40 --l2 0.02",
        ],
    },
    "100m": {
        "pyg": [f"--batch 524288 --lr 0.025 --l2 0.02 {_DENSE} --seconds 540"],
        "dgl": [f"--batch 262144 --lr 0.02 --l2 0.02 {_DENSE} --seconds 540"],
        "cornac": ["--epochs 20 --l2 0.02"],
    },
}

Trial = Callable[[float], tuple[float, float]]
"""From a budget to the test RMSE and the seconds that it took."""


def time_to(target: float, trial: Trial, budget: float) -> float | None:
    ladder = [budget * RUNG**rung for rung in range(16)]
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


def read(file: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in file.read_text().splitlines()] if file.exists() else []


def peer_trials(work: Path, size: str, data: Path) -> list[dict[str, Any]]:
    file = work / f"{size}-peers.jsonl"
    done = {(each["side"], each["settings"]) for each in read(file)}
    for side, choices in PEER_TRIALS[size].items():
        script = ["peer_mf.py", data] if side == "cornac" else ["peer_gnn.py", side, data, "--checks", 1]
        for settings in (each for each in choices if (side, each) not in done):
            python = work / side / "bin/python"
            result = measure(python, ROOT / "benchmarks" / script[0], *script[1:], *settings.split())
            with file.open("a") as lines:
                print(json.dumps({"side": side, "settings": settings, **result}), file=lines)
    return read(file)


def from_file(data: Path, epochs: float) -> dict[str, Any]:
    """The whole command, with its start. The test comes afterwards, as it does for the peer."""
    with TemporaryDirectory() as run:
        options = "--config", ROOT / "configs/fast.yaml", "--set", f"train.epochs={epochs}", "--json"
        taken = measure(*GAEDIST, "train", data / "train.parquet", "--out", run, *options)
        return taken | {"rmse": gaedist.evaluate(run, data / "test.parquet")["rmse"]}


def race(work: Path, size: str) -> None:
    data = generated(work / f"{size}-other", *SHAPES[size])
    trials, own = peer_trials(work, size, data), {}

    def trial(epochs: float) -> tuple[float, float]:
        epochs = round(epochs, 4)  # so that the ladders of all peers share their rungs
        own[epochs] = ours(data, epochs)
        return own[epochs]

    ours(data, 0.02)  # compiles or loads the kernels
    for side in PEER_TRIALS[size]:
        best = min((each for each in trials if each["side"] == side), key=lambda each: each["rmse"])
        seconds = time_to(best["rmse"], trial, FIRST_EPOCHS[size])
        show(size=size, **best, gaedist_seconds=seconds, times_faster=seconds and best["seconds"] / seconds)
    whole = from_file(data, max(own))
    show(size=size, side="gaedist", **{key: whole[key] for key in ("rmse", "wall_seconds", "peak_gib")})
    lines = (json.dumps({"side": "gaedist", "rmse": rmse, "seconds": taken}) for rmse, taken in own.values())
    (work / f"{size}-ours.jsonl").write_text("\n".join(lines))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("work", type=Path)
    parser.add_argument("sizes", nargs="*", default=list(SHAPES))
    given = parser.parse_args()
    for each in given.sizes:
        race(given.work, each)
