"""MCCF's experiments: results.json and results.png in OUT. The same command again goes on where it stopped.

DATA_DIR holds ml-100k/ (u.data, u1.base, u1.test), mccf-amazon/user_item.dat and mccf-yelp/business_user.txt.
The part 'synthetic' needs none of them. Each figure is a test error, over three splits or made-up graphs.
"""

import argparse
import json
import os
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure
from measure import ROOT, show
from motives import three_motives

import gaedist
from gaedist.api.settings import read_config
from gaedist.runs import Run
from gaedist.storage import place

REPEATS = 3
REAL_SETS = "ml-100k", "amazon", "yelp"
COMPONENTS, SIZES = range(1, 6), (8, 16, 32, 64, 128)
SYNTHETIC = {"model": {"name": "mccf", "k": 16}, "train": {"epochs": 150}, "split": {"test_share": 0.2}}

Variants = dict[str, dict[str, Any]]  # by label, the settings that differ from the protocol's
BY_COMPONENTS = {f"M = {count}": {} if count == 3 else {"model.components": count} for count in COMPONENTS}
PARTS: dict[str, tuple[tuple[str, ...], Variants]] = {
    "headline": (("ml-100k-u1", *REAL_SETS), {"mccf": {}}),
    "gcmc": (("ml-100k-u1", *REAL_SETS), {"gcmc": {"model.name": "gcmc"}}),
    "synthetic": (("synthetic",), BY_COMPONENTS | {"M = 1, wide": {"model.components": 1, "model.k": 48}}),
    "ablations": (
        REAL_SETS,
        {
            "mccf": {},
            "uniform neighbours": {"model.neighbour_attention": False},
            "uniform components": {"model.component_attention": False},
        },
    ),
    "components": (REAL_SETS, BY_COMPONENTS),
    "sizes": (REAL_SETS, {f"K = {size}": {} if size == 32 else {"model.k": size} for size in SIZES}),
}


class Job(NamedTuple):
    data: str
    repeat: int
    settings: dict[str, Any]

    @property
    def folder(self) -> str:
        """Parts that need the same run share it."""
        name = ",".join(f"{key.removeprefix('model.')}={value}" for key, value in self.settings.items())
        return f"runs/{self.data}/{name or 'mccf'}-{self.repeat}"


def inputs_of(job: Job, folder: Path) -> dict[str, Any]:
    if job.data == "synthetic":
        return {"data": three_motives(job.repeat), "config": SYNTHETIC}
    files: dict[str, Any] = {
        "ml-100k": {"data": folder / "ml-100k/u.data"},
        "ml-100k-u1": {"data": folder / "ml-100k/u1.base", "test": folder / "ml-100k/u1.test"},
        "amazon": {"data": folder / "mccf-amazon/user_item.dat"},
        "yelp": {
            "data": folder / "mccf-yelp/business_user.txt",
            "columns": {"item": "1", "user": "2", "rating": "3"},
        },
    }[job.data]
    protocol = dict(read_config(ROOT / f"configs/papers/mccf-{job.data.removesuffix('-u1')}.yaml"))
    sections = {"split"} if "model.name" in job.settings else set(protocol)  # others keep their defaults
    sections -= {"split"} if "test" in files else set()
    return files | {"config": {name: protocol[name] for name in sections}}


def train(args: argparse.Namespace, job: Job) -> dict[str, dict[str, float]]:
    """The errors of the model and of the baselines."""
    report = gaedist.train(
        out=args.out / job.folder,
        **inputs_of(job, args.data_dir),
        set={"seed": job.repeat, "split.seed": job.repeat, **job.settings},
        gpu=args.gpu,
        threads=max((os.cpu_count() or 1) // args.jobs, 1) if args.jobs > 1 else None,
    )
    graph = Run.open(place(args.out / job.folder)).graph()
    errors = graph.test_rows()["rating"].to_numpy().astype(float) - graph.scale.mean
    return {
        "model": {metric: report[metric] for metric in ("rmse", "mae")},
        "biases": report["baselines"]["biases"],
        "mean": {"rmse": np.sqrt(np.mean(errors**2)), "mae": np.abs(errors).mean()},
    }


def run_part(args: argparse.Namespace, pool: ProcessPoolExecutor, part: str) -> dict[str, Any]:
    """By data set, label and metric: the mean, the deviation, and each repeat's value."""
    data_sets, variants = PARTS[part]
    jobs = [
        (label, Job(data, repeat, settings))
        for data in data_sets
        for label, settings in variants.items()
        for repeat in range(REPEATS)
    ]
    found: dict[str, Any] = defaultdict(lambda: defaultdict(dict))
    for (label, job), errors in zip(
        jobs, pool.map(partial(train, args), [job for _, job in jobs]), strict=True
    ):
        for name, metrics in errors.items():
            found[job.data][label if name == "model" else name][job.repeat] = metrics
    return {
        data: {label: dict(summary(list(repeats.values()))) for label, repeats in rows.items()}
        for data, rows in found.items()
    }


def summary(repeats: list[dict[str, float]]) -> Iterator[tuple[str, dict[str, Any]]]:
    for metric in ("rmse", "mae"):
        values = [each[metric] for each in repeats]
        yield metric, {"mean": np.mean(values), "deviation": np.std(values, ddof=1), "values": values}


def plot(results: dict[str, Any], file: Path) -> None:
    """A row for each part, and a panel for each of its data sets."""
    columns = max(map(len, results.values()))
    figure = Figure(figsize=(4 * columns, 2.6 * len(results)), layout="constrained")
    panels = figure.subplots(len(results), columns, squeeze=False)
    for row, (part, data_sets) in zip(panels, results.items(), strict=True):
        for panel, (data, rows) in zip(row, data_sets.items(), strict=False):
            shown = {label: each["rmse"] for label, each in rows.items() if label in PARTS[part][1]}
            means, deviations = ([each[key] for each in shown.values()] for key in ("mean", "deviation"))
            panel.errorbar(
                [label.replace(", ", ",\n").replace("m ", "m\n") for label in shown],
                means,
                deviations,
                fmt="o",
                capsize=3,
            )
            if data != "synthetic":  # where biases explain nothing
                panel.axhline(rows["biases"]["rmse"]["mean"], color="grey", linestyle="--", label="biases")
                panel.legend()
            panel.set(title=f"{part}: {data}", ylabel="test RMSE", xlim=(-0.5, len(shown) - 0.5))
            panel.tick_params(labelsize=8)
        for panel in row[len(data_sets) :]:
            panel.set_axis_off()
    figure.savefig(file, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data_dir", type=Path, metavar="DATA_DIR")
    parser.add_argument("out", type=Path, metavar="OUT")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--gpu", action="store_true")
    parser.add_argument("--jobs", type=int, default=1, help="runs at a time, each in a process of its own")
    args = parser.parse_args()
    file = args.out / "results.json"
    results = json.loads(file.read_text()) if file.exists() else {}
    with ProcessPoolExecutor(args.jobs, get_context("spawn")) as pool:
        for part in args.parts:
            results[part] = run_part(args, pool, part)
            place(file).write_bytes(json.dumps(results, indent=1).encode())
            plot(results, args.out / "results.png")
            for data, rows in results[part].items():
                for label, errors in rows.items():
                    show(part=part, data=data, model=label, **{name: errors[name]["mean"] for name in errors})


if __name__ == "__main__":
    main()
