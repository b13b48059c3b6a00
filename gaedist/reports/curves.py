"""Learning curves, from the checks made during training."""

from typing import Any

from gaedist.reports.axes import number_axis
from gaedist.reports.chart import Chart
from gaedist.reports.text import is_number, metric_name, score, setting

Checks = list[dict[str, Any]]
NOT_CURVES = ("step", "epoch", "seconds")


def curve(checks: Checks, name: str) -> list[tuple[float, float]]:
    """(epoch, value) for each check that has both."""
    return [
        (check["epoch"], check[name])
        for check in checks
        if is_number(check.get("epoch")) and is_number(check.get(name))
    ]


def stage_charts(checks: Checks) -> list[Chart]:
    """One chart for each validation metric, then one for the loss."""
    names = dict.fromkeys(name for check in checks for name in check if name not in NOT_CURVES)
    charts = []
    for name in sorted(names, key=lambda name: name == "loss"):
        if not (points := curve(checks, name)):
            continue
        epochs, values = zip(*points, strict=True)
        title = "Training loss" if name == "loss" else f"Validation {metric_name(name)}"
        x, y = number_axis("Epoch", epochs), number_axis(metric_name(name), values)
        chart = Chart(title, x, y, width=360, height=250, radius=2)
        chart.add_line(points, "best", title)
        for epoch, value in points:
            chart.add_mark(epoch, value, "check", f"Epoch {setting(epoch)}: {score(value)}")
        charts.append(chart)
    return charts
