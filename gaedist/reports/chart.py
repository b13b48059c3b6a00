"""The geometry of a chart. The template ``chart.html`` turns it into SVG."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from gaedist.reports.axes import Axis

LABEL_WIDTH, LABEL_HEIGHT = 42, 13


@dataclass(frozen=True)
class Mark:
    x: float
    y: float
    style: str
    tip: str
    fill: str | None
    off_scale: int  # 1 above the chart, -1 below it, else 0


@dataclass(frozen=True)
class Line:
    path: str
    style: str
    tip: str


@dataclass(frozen=True)
class Label:
    x: float
    y: float
    style: str
    text: str


@dataclass
class Chart:
    """What is added later is drawn on top. A style is a list of CSS classes."""

    title: str
    x: Axis
    y: Axis
    width: int = 500
    height: int = 300
    radius: int = 4
    lines: list[Line] = field(default_factory=list)
    marks: list[Mark] = field(default_factory=list)
    labels: list[Label] = field(default_factory=list)

    left, top = 68, 10

    @property
    def right(self) -> int:
        return self.width - 14

    @property
    def bottom(self) -> int:
        return self.height - 44

    def across(self, fraction: float) -> float:
        return round(self.left + _clamp(fraction) * (self.right - self.left), 1)

    def up(self, fraction: float) -> float:
        return round(self.bottom - _clamp(fraction) * (self.bottom - self.top), 1)

    def add_mark(self, x: Any, y: Any, style: str, tip: str, fill: str | None = None) -> None:
        height = self.y.fraction(y)
        off_scale = (height > 1) - (height < 0)
        self.marks.append(Mark(self.across(self.x.fraction(x)), self.up(height), style, tip, fill, off_scale))

    def add_line(self, points: Iterable[tuple[Any, Any]], style: str, tip: str) -> None:
        """Cut where it leaves the chart: pressed against the frame it would look like a plateau."""
        path, pen = [], ""
        fractions = [(self.x.fraction(x), self.y.fraction(y)) for x, y in points]
        for (x0, y0), (x1, y1) in pairwise(fractions):
            if min(y0, y1) > 1 or max(y0, y1) < 0:
                continue
            start, end = (
                f"{self.across(x + (_clamp(y) - y) / (y1 - y0 or 1) * (x1 - x0))},{self.up(y)}"
                for x, y in ((x0, y0), (x1, y1))
            )
            path.append(f"L{end}" if start == pen else f"M{start} L{end}")
            pen = end
        if path:
            self.lines.append(Line(" ".join(path), style, tip))

    def add_label(self, x: Any, y: Any, style: str, text: str, may_cover_marks: bool) -> None:
        """Above or below its mark, or left out if neither is free. So add the important ones first."""
        across, up = self.across(self.x.fraction(x)), self.up(self.y.fraction(y))
        if any(abs(each.x - across) < 1 and abs(each.y - up) < 2 * self.radius + 12 for each in self.labels):
            return  # a better trial at the same spot has it
        for middle in (up - self.radius - 11, up + self.radius + 11):
            if not self._covers_label(across, middle) and (
                may_cover_marks or not self._covers_mark(across, middle)
            ):
                self.labels.append(Label(across, round(middle, 1), style, text))
                return

    def _covers_label(self, x: float, y: float) -> bool:
        return any(abs(each.x - x) < LABEL_WIDTH and abs(each.y - y) < LABEL_HEIGHT for each in self.labels)

    def _covers_mark(self, x: float, y: float) -> bool:
        return any(
            abs(each.x - x) < LABEL_WIDTH / 2 + self.radius
            and abs(each.y - y) < LABEL_HEIGHT / 2 + self.radius
            for each in self.marks
        )


def _clamp(fraction: float) -> float:
    return max(0, min(fraction, 1))
