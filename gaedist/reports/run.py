"""The report of one run."""

from typing import Any

from gaedist.config import flatten
from gaedist.reports.curves import stage_charts
from gaedist.reports.page import render
from gaedist.reports.scores import score_tables


def run_report(name: str, manifest: dict[str, Any], report: dict[str, Any]) -> str:
    """A page of metrics beside the baselines, learning curves, time and settings."""
    stages, sections = manifest["stages"], dict[str, dict[str, Any]]()
    for key, value in flatten(manifest["config"]):
        sections.setdefault(key.partition(".")[0] if "." in key else "general", {})[key] = value
    return render(
        "run.html",
        name=name,
        report=report,
        tables=score_tables(report.get("model", "Model"), report),
        stages=stages,
        charts={title: stage_charts(stage["checks"]) for title, stage in stages.items()},
        sections=sections,
    )
