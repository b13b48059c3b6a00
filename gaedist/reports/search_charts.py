"""The charts of a search's trials."""

from statistics import median_low
from typing import Any

from gaedist.reports.axes import Axis, NumberAxis, number_axis, setting_axis
from gaedist.reports.chart import Chart
from gaedist.reports.colours import ColourScale
from gaedist.reports.curves import curve
from gaedist.reports.text import SYMBOLS, is_number, metric_name, score, setting, setting_name

Trial = dict[str, Any]
OUTLIER_GAPS = 4  # an outlier is this many times as far from the best value as the median is
ALWAYS_SHOWN = 0.1  # an axis cuts off nothing within this share of the best value
MOST_LINE_POINTS = 12
MOST_LABELS = 60  # among more trials it is unclear which mark a label belongs to
WIDE = 1030


class SearchCharts:
    def __init__(self, search: dict[str, Any]) -> None:
        self.space, self.metric, self.winner = search["space"], search["metric"], search["best"]
        self.sign = 1 if search["lower_is_better"] else -1
        self.trials: list[Trial] = search["trials"]
        valued = [trial for trial in self.trials if is_number(trial["value"])]
        self.best_first = sorted(valued, key=lambda trial: self.sign * trial["value"])
        self.finished = [trial for trial in self.best_first if trial["status"] == "finished"]
        self.colours = ColourScale(*self._usual_span([trial["value"] for trial in self.finished]))

    def roles(self, trial: Trial) -> list[str]:
        has_role = {"winner": trial["number"] == self.winner, "defaults": trial["number"] == 0}
        return [role for role, has in has_role.items() if has]

    def map(self) -> Chart | None:
        """λ across and K up. Other settings stand in for those that were not searched."""
        if len(self.space) < 2:
            return None
        keys = sorted(self.space, key=lambda key: key not in SYMBOLS)[:2]
        x, y = sorted(keys, key=lambda key: SYMBOLS.get(key) != "λ")
        title = f"{metric_name(self.metric)} over {SYMBOLS.get(x, x)} × {SYMBOLS.get(y, y)}"
        is_crowded = len(self.trials) > MOST_LABELS
        chart = Chart(title, self._axis(x), self._axis(y), WIDE, 460, radius=6 if is_crowded else 10)
        unvalued = [trial for trial in self.trials if not is_number(trial["value"])]
        layers = self._back_to_front(unvalued + self.best_first[::-1])
        for trial in layers:
            is_final = trial["status"] == "finished" and is_number(trial["value"])
            fill = self.colours.colour(trial["value"]) if is_final else None
            at = trial["params"].get(x), trial["params"].get(y)
            chart.add_mark(*at, self._style(trial), self._tip(trial), fill)
        for trial in reversed(layers):
            has_role = bool(self.roles(trial))
            if is_number(trial["value"]) and (has_role or not is_crowded):
                at = trial["params"].get(x), trial["params"].get(y)
                chart.add_label(*at, self._style(trial), score(trial["value"]), may_cover_marks=has_role)
        return chart

    def against(self, key: str) -> Chart:
        y = self._metric_axis([trial["value"] for trial in self.best_first])
        chart = Chart(f"{metric_name(self.metric)} against {SYMBOLS.get(key, key)}", self._axis(key), y)
        chart.add_line(_best_per_value(self.best_first, key, chart.x), "any", "Best of all trials")
        chart.add_line(_best_per_value(self.finished, key, chart.x), "best", "Best finished trial")
        for trial in self._back_to_front(self.best_first[::-1]):
            chart.add_mark(trial["params"].get(key), trial["value"], self._style(trial), self._tip(trial))
        return chart

    def learning_curves(self) -> Chart | None:
        curves = [(trial, curve(trial["checks"], self.metric)) for trial in self._back_to_front(self.trials)]
        if not (curves := [(trial, points) for trial, points in curves if points]):
            return None
        x = number_axis("Epoch", [epoch for _, points in curves for epoch, _ in points])
        y = self._metric_axis([value for _, points in curves for _, value in points])
        chart = Chart(f"Validation {metric_name(self.metric)} by epoch", x, y, WIDE, 380, radius=3)
        for trial, points in curves:
            chart.add_line(points, self._style(trial), self._tip(trial))
            chart.add_mark(*points[-1], self._style(trial), self._tip(trial))
        return chart

    def _axis(self, key: str) -> Axis:
        values, dimension = [trial["params"].get(key) for trial in self.trials], self.space[key]
        if isinstance(dimension, dict):
            log = dimension.get("log", False)
        else:
            numbers = [value for value in values if is_number(value)]
            log = bool(numbers) and 0 < 10 * min(numbers) <= max(numbers)
        return setting_axis(setting_name(key), values, log or key in SYMBOLS)

    def _metric_axis(self, values: list[float]) -> NumberAxis:
        return number_axis(metric_name(self.metric), self._usual_span(values, ALWAYS_SHOWN))

    def _usual_span(self, values: list[float], least_share: float = 0) -> tuple[float, float]:
        """The best value, and the worst that is no outlier."""
        if not values:
            return 0, 1
        ordered = sorted(values, key=lambda value: self.sign * value)
        best = ordered[0]
        gaps = [abs(value - best) for value in ordered if value != best] or [0]
        reach = max(OUTLIER_GAPS * median_low(gaps), least_share * abs(best))
        return best, [value for value in ordered if abs(value - best) <= reach][-1]

    def _back_to_front(self, trials: list[Trial]) -> list[Trial]:
        return sorted(
            trials,
            key=lambda trial: (
                trial["number"] == self.winner,
                trial["number"] == 0,
                trial["status"] == "finished",
            ),
        )

    def _style(self, trial: Trial) -> str:
        return " ".join([trial["status"], *self.roles(trial)])

    def _tip(self, trial: Trial) -> str:
        about = ", ".join([trial["status"], *self.roles(trial)])
        params = [f"{key} = {setting(value)}" for key, value in trial["params"].items()]
        value = f"{metric_name(self.metric)} {score(trial['value'])}"
        return "\n".join([f"Trial {trial['number']} ({about})", value, *params])


def _best_per_value(best_first: list[Trial], key: str, axis: Axis) -> list[tuple[Any, float]]:
    """Many values are pooled with their neighbours, or the line would zigzag through every trial."""
    points = [(trial["params"].get(key), trial["value"]) for trial in best_first]
    is_crowded = len({axis.fraction(x) for x, _ in points}) > MOST_LINE_POINTS
    best: dict[float, tuple[Any, float]] = {}
    for x, value in points:
        at = axis.fraction(x)
        best.setdefault(int(at * MOST_LINE_POINTS) if is_crowded else at, (x, value))
    return [best[at] for at in sorted(best)]
