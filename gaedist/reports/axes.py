"""Axes place a value at a fraction of their length, from 0 to 1."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from gaedist.reports.text import is_number, setting

MOST_TICKS = 9
MARGIN = 0.07  # keeps marks and their labels off the frame
LARGEST = 1e100  # differences of larger numbers could overflow

Ticks = list[tuple[float, str]]


@dataclass(frozen=True)
class NumberAxis:
    title: str
    low: float
    high: float
    log: bool = False
    tick_values: Sequence[float] = ()

    def fraction(self, value: float) -> float:
        """Beyond 0 to 1 for a value that is off the scale."""
        low, high, at = map(self._straighten, (self.low, self.high, value))
        if high - low <= 1e-9 * max(abs(low), abs(high), 1e-9):
            return 0.5 + (at - low) / max(abs(low), 1e-9)
        return MARGIN + (1 - 2 * MARGIN) * (at - low) / (high - low)

    def ticks(self) -> Ticks:
        ticks: Ticks = []
        for value in self.tick_values or self._round_values():
            at = self.fraction(value)
            if 0 <= at <= 1 and (not ticks or at - ticks[-1][0] > 0.07):
                ticks.append((at, f"{value:.3g}" if self.tick_values and value % 1 else f"{value:.6g}"))
        return ticks or [(self.fraction(self.low), f"{self.low:.4g}")]

    def _straighten(self, value: float) -> float:
        return math.log10(value) if self.log else max(-LARGEST, min(value, LARGEST))

    def _round_values(self) -> list[float]:
        low, high = self._straighten(self.low), self._straighten(self.high)
        if self.log and high - low >= 1:
            powers = range(max(math.floor(low), -300), min(math.ceil(high), 300) + 1)
            return [digit * 10.0**power for power in powers for digit in ((1, 2, 5), (1,))[high - low > 3]]
        if self.log:
            low, high = min(self.low, LARGEST), min(self.high, LARGEST)
        if high - low < 1e-12:
            return []
        unit = 10.0 ** math.floor(math.log10((high - low) / 6))
        step = next(unit * digit for digit in (1, 2, 5, 10, 20) if unit * digit * 6 >= high - low)
        values = [step * count for count in range(math.floor(low / step), math.ceil(high / step) + 1)]
        return [value for value in values if value > 0 or not self.log]


@dataclass(frozen=True)
class CategoryAxis:
    title: str
    names: list[str]

    def fraction(self, value: Any) -> float:
        return (self.names.index(setting(value)) + 0.5) / len(self.names)

    def ticks(self) -> Ticks:
        stride = math.ceil(len(self.names) / MOST_TICKS) or 1
        return [((row + 0.5) / len(self.names), name) for row, name in enumerate(self.names)][::stride]


Axis = NumberAxis | CategoryAxis


def number_axis(title: str, values: Sequence[float]) -> NumberAxis:
    return NumberAxis(title, min(values, default=0), max(values, default=1))


def setting_axis(title: str, values: Sequence[Any], log: bool) -> Axis:
    """Values with no place on a number line, such as None or a logarithmic 0, make it evenly spaced."""
    numbers = sorted(value for value in values if is_number(value))
    others = [value for value in values if not is_number(value)]
    if others or not numbers or (log and numbers[0] <= 0):
        return CategoryAxis(title, list(dict.fromkeys(map(setting, numbers + others))))
    distinct = sorted(set(numbers))
    return NumberAxis(title, numbers[0], numbers[-1], log, distinct if len(distinct) <= MOST_TICKS else ())
