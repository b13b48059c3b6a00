"""Tables that set a model's metrics beside those of others."""

from dataclasses import dataclass
from typing import Any

from gaedist.reports.text import is_number

ERRORS, RANKING_METRICS = ("rmse", "mae"), ("auc", "ap", "recall@", "ndcg@")


@dataclass(frozen=True)
class Scores:
    title: str
    rows: dict[str, dict[str, Any]]

    @property
    def metrics(self) -> list[str]:
        names = dict.fromkeys(name for row in self.rows.values() for name in row)
        return [name for name in names if name.startswith(ERRORS + RANKING_METRICS)]

    def best(self, metric: str) -> float | None:
        values = [row[metric] for row in self.rows.values() if is_number(row.get(metric))]
        return (min if metric in ERRORS else max)(values, default=None)


def score_tables(name: str, report: dict[str, Any], defaults: dict[str, float] | None = None) -> list[Scores]:
    """A table for each split with any metric. The defaults are scored on validation data only."""
    tables = []
    for split in ("validation", "test"):
        scored = report.get(split) or {}
        rows = {name: scored}
        rows |= {f"Domain: {domain}": row for domain, row in scored.get("by_domain", {}).items()}
        if defaults and split == "validation":
            rows["Defaults"] = defaults
        rows |= {f"Baseline: {other}": row for other, row in scored.get("baselines", {}).items() if row}
        tables.append(Scores(split.capitalize(), rows))
    return [table for table in tables if table.metrics]
