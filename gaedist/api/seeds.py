"""``train --seeds``: one run for each seed, and their metrics' means and deviations."""

import re
from collections.abc import Callable, Sequence
from statistics import fmean, stdev

from gaedist import progress
from gaedist.errors import UserError
from gaedist.inference.metrics import TASK_OF
from gaedist.storage import Place
from gaedist.storage.outputs import Json, write_json
from gaedist.training.settings import RunConfig

SUMMARY = "seeds.json"


def train_seeds(
    train: Callable[[Place, RunConfig, Place | None], Json], folder: Place, settings: RunConfig, count: int
) -> Json:
    """``train`` takes a run's folder and settings, and a finished run whose graph to share."""
    if count < 2:
        raise UserError(
            f"A deviation needs at least 2 seeds, but --seeds is {count}. Leave it out for one run."
        )
    refuse_foreign_files(folder, "--seeds", rf"seed--?\d+|{SUMMARY}")
    seeds = range(settings.seed, settings.seed + count)
    reports: list[Json] = []
    for seed in seeds:
        progress.say(f"Seed {seed}: run {len(reports) + 1} of {count}.")
        first = folder / f"seed-{seeds[0]}" if reports else None
        reports.append(train(folder / f"seed-{seed}", settings.model_copy(update={"seed": seed}), first))
        (folder / SUMMARY).delete()  # it may describe a run that has just been replaced
    scored = {
        name: _over_seeds([report[name] for report in reports])
        for name in ("validation", "test")
        if name in reports[0]
    }
    summary = {key: reports[0][key] for key in ("model", "scored_on")}
    summary |= {"out": str(folder), "seeds": list(seeds), "runs": [report["run"] for report in reports]}
    write_json(folder / SUMMARY, summary := summary | scored[summary["scored_on"]] | scored)
    return summary


def _over_seeds(scores: Sequence[Json]) -> Json:
    """Counts and baselines depend on the graph alone."""
    values = {metric: [each[metric] for each in scores] for metric in TASK_OF if metric in scores[0]}
    means, deviations = ({metric: of(each) for metric, each in values.items()} for of in (fmean, stdev))
    return scores[0] | means | {"deviation": deviations, "values": values}


def refuse_foreign_files(folder: Place, filler: str, own_names: str) -> None:
    if folder.is_file():
        raise UserError(f"{folder} is a file, but {filler} fills a folder. Choose another --out.")
    for name in folder.children():
        if not re.fullmatch(rf"{own_names}|\..*", name):
            raise UserError(
                f"{folder} holds files that are not from {filler}, such as {name}. "
                "Choose a new or empty folder for --out."
            )
