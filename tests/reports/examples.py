"""Results shaped like those of ``train`` and ``tune``."""

SCORES = {
    "rmse": 0.85,
    "mae": 0.67,
    "recall@20": 0.31,
    "ndcg@20": 0.22,
    "baselines": {"biases": {"rmse": 0.91, "mae": 0.72}, "popularity": {"recall@20": 0.15, "ndcg@20": 0.11}},
}
REPORT = {"model": "mf", "validation": SCORES, "test": SCORES | {"rmse": 0.86, "pairs": 70}}


def checks(*values):
    return [
        {"step": 8 * epoch, "epoch": epoch, "seconds": epoch, "loss": value, "rmse": value}
        for epoch, value in enumerate(values, 1)
    ]


def manifest(stage_checks, **model):
    stages = {"rating": {"epochs": 3.0, "seconds": 2.0, "checks": stage_checks}}
    return {"config": {"seed": 0, "model": {"k": 6, **model}}, "stages": stages}


def trial(value, l2=1.0, k=8, **fields):
    return {
        "params": {"model.l2": l2, "model.k": k},
        "status": "failed" if value is None else "finished",
        "value": value,
        "epochs": 3.0,
        "seconds": 2.0,
        "checks": [] if value is None else checks(value + 0.1, value + 0.02, value),
        "error": None,
    } | fields


def search(*trials, best=0, **fields):
    return {
        "model": "mf",
        "metric": "rmse",
        "lower_is_better": True,
        "space": {key: [each["params"][key] for each in trials] for key in trials[0]["params"]},
        "best": best,
        "params": trials[best]["params"],
        "defaults": {"rmse": 0.87, "mae": 0.69},
        "winner": REPORT,
        "importances": {},
        "search_seconds": 12.0,
        "trials": [each | {"number": number} for number, each in enumerate(trials)],
    } | fields
