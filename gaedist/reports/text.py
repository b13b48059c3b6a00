"""How numbers, settings and metrics are written."""

import math
from typing import Any

MISSING = "\N{EN DASH}"
SYMBOLS = {"model.l2": "λ", "model.k": "K", "model.ranking.l2": "λ", "model.ranking.k": "K"}


def is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and math.isfinite(value)


def score(value: float | None) -> str:
    if value is None or not is_number(value):
        return MISSING
    return f"{value:.4f}" if abs(value) < 1000 else f"{value:.3g}"


def setting(value: Any) -> str:
    """Spelt as in a config, but with floats rounded."""
    if value is None:
        return "null"
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(setting, value))}]"
    return f"{value:.6g}" if isinstance(value, float) else str(value)


def duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.1f} s"
    return f"{seconds / 60:.1f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"


def setting_name(key: str) -> str:
    return f"{SYMBOLS[key]} ({key})" if key in SYMBOLS else key


def metric_name(metric: str) -> str:
    return metric.upper() if metric.startswith(("rmse", "mae", "ndcg", "auc", "ap")) else metric.capitalize()
