"""The report of a comparison."""

from typing import Any

from gaedist.reports.axes import NumberAxis, number_axis
from gaedist.reports.chart import Chart
from gaedist.reports.page import render
from gaedist.reports.scores import Scores
from gaedist.reports.text import duration, is_number, metric_name, score

PLOTTED = "rmse", "auc", "ndcg@20"
SHORTEST_SECONDS = 0.01


def comparison_report(name: str, comparison: dict[str, Any]) -> str:
    """A page of the presets' metrics, charts of those against training time, and why any is missing."""
    rows = comparison["models"]
    finished = {row["model"]: row for row in rows if row["status"] == "finished"}
    table = Scores(comparison["scored_on"].capitalize(), finished)
    charts = [_chart(metric, finished) for metric in PLOTTED if metric in table.metrics]
    return render(
        "comparison.html", name=name, rows=rows, tables=[table] * bool(table.metrics), charts=charts
    )


def _chart(metric: str, rows: dict[str, dict[str, Any]]) -> Chart:
    points = {
        name: (max(row["train_seconds"], SHORTEST_SECONDS), row[metric])
        for name, row in rows.items()
        if is_number(row[metric])
    }
    seconds, values = zip(*points.values(), strict=True)
    x = NumberAxis("Training time in seconds", min(seconds), max(seconds), log=True)
    chart = Chart(
        f"{metric_name(metric)} against time",
        x,
        number_axis(metric_name(metric), values),
        width=700,
        height=420,
    )
    best_first = sorted(points.items(), key=lambda each: each[1][1], reverse=metric != "rmse")
    for name, (time, value) in best_first:
        chart.add_mark(time, value, "check", f"{name}: {score(value)} in {duration(time)}")
        chart.add_label(time, value, "", name, may_cover_marks=True)
    return chart
