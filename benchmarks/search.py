"""The default search beside a full 5 × 5 grid, on resgae's rating head; and how fairly the first rung judges.

python -m tests.support.offline python benchmarks/search.py DIR [--rungs]      DIR holds train.parquet
"""

import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from measure import GAEDIST, ROOT, measure, show

GRID = ["--config", ROOT / "configs/searches/grid.yaml"]


def search(name: str, *options: object) -> list[dict[str, Any]]:
    with TemporaryDirectory() as out:
        data = Path(sys.argv[1]) / "train.parquet"
        result = measure(*GAEDIST, "tune", data, "--out", out, "--set=model.heads=rating", *options, "--json")
        trials = json.loads(next(Path(out).glob("data-*/checkpoint.json")).read_text())["trials"]
    outside = [
        trial["wall_seconds"] - trial["seconds"] for trial in trials[2:]
    ]  # the first two start processes
    show(
        search=name,
        trials=len(trials),
        rmse=result["winner"]["rmse"],
        defaults=result["defaults"]["rmse"],
        params=result["params"],
        wall_seconds=result["wall_seconds"],
        mean_seconds_outside_training=np.mean(outside),
        most_seconds_outside_training=max(outside),
    )
    print(
        json.dumps([[*each["params"].values(), each["status"], each["value"]] for each in trials]),
        file=sys.stderr,
    )
    return list(trials)


def ranks(values: list[float]) -> np.ndarray:
    return np.argsort(np.argsort(values))


search("default")
full = search("grid", *GRID)
if "--rungs" in sys.argv:
    halved = search("grid with early stopping", *GRID, "--set=search.early_stopping=true")
    final = ranks([trial["value"] for trial in full])
    sizes = np.array([trial["params"]["model.k"] for trial in full])
    judges = {
        "the end": [trial["value"] for trial in full],
        "the first rung, cooled down": [trial["probes"][0] for trial in halved],
        "the first rung, at the full rate": [trial["checks"][3]["rmse"] for trial in full],
    }
    for judge, values in judges.items():
        passes = ranks(values) < len(values) / 3
        show(
            judge=judge,
            rank_correlation=np.corrcoef(final, ranks(values))[0, 1],
            median_k_of_best_third=np.median(sizes[passes]),
            rank_of_final_winner=int(ranks(values)[final.argmin()]) + 1,
        )
