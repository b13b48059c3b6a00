"""Times of any type and usual spelling, as microseconds since 1970 in UTC."""

from __future__ import annotations

import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gaedist.errors import UserError
from gaedist.ingest.values import BadValueError, cast, is_numeric, refuse, with_decimal_points

DateOrder = Literal["year-first", "day-first", "month-first"]

IGNORE_TIMES = "ignore all times with --columns time="
_NOT_A_TIME = f"is not a time that fits the others. Write times as 2024-01-31 13:45:00, or {IGNORE_TIMES}"

_MONTHS = pa.array(["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"])
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_MONTH = r"(?P<month>\d\d?|[a-z]{3})[a-z]*"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_GAP = r"[-/., ]+"
_CLOCK = (
    r"(?:[t, ]+(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:\.\d+)?))?\s?(?P<half>[ap]m)?)?"
    r" ?(?:z|utc|gmt)?(?:(?P<sign>[+-])(?P<zone_hour>\d\d):?(?P<zone_minute>\d\d)?)?"
)
_PATTERNS: dict[DateOrder, str] = {
    "year-first": rf"^(?P<year>\d{{4}}){_GAP}{_MONTH}{_GAP}{_DAY}{_CLOCK}$",
    "day-first": f"^{_DAY}{_GAP}{_MONTH}{_GAP}{_YEAR}{_CLOCK}$",
    "month-first": f"^{_MONTH}{_GAP}{_DAY}{_GAP}{_YEAR}{_CLOCK}$",
}


def date_orders(example: str) -> list[DateOrder]:
    """The ways in which this text can be read as a date; none for a plain number."""
    return [order for order, pattern in _PATTERNS.items() if re.match(pattern, example.lower())]


def settle_order(columns: Iterable[pa.Array]) -> DateOrder | None:
    """Read dates like 01/02/2024 until a number above 12 shows where the day is. None if none does."""
    above_12 = r"(1[3-9]|[23]\d)"
    for text in columns:
        if pc.match_substring_regex(text, f"^{above_12}{_GAP}").true_count:
            return "day-first"
        if pc.match_substring_regex(text, rf"^\d\d?{_GAP}{above_12}{_GAP}").true_count:
            return "month-first"
    return None


def read_since(text: str) -> int:
    if date_orders(text) == ["year-first"]:
        with suppress(BadValueError):
            return int(_from_dates(pa.array([text]), "year-first")[0].as_py())
    raise UserError(
        f"--since takes a date or a time, such as 2024-01-31 or 2024-01-31T13:45Z, but got {text!r}."
    )


def as_times(column: pa.Array, order: DateOrder | None) -> pa.Array:
    """``order`` is that of dates written as text, and None if the text holds numbers."""
    kind = column.type
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        return column.cast(pa.timestamp("us"), safe=False).cast(pa.int64())
    if pa.types.is_string(kind) and order:
        return _from_dates(column, order)
    if pa.types.is_string(kind):
        return _from_numbers(cast(with_decimal_points(column), pa.float64(), _NOT_A_TIME))
    if is_numeric(kind):
        return _from_numbers(column.cast(pa.float64(), safe=False))
    raise BadValueError(0, f"has the type {kind}. Store times as timestamps or numbers, or {IGNORE_TIMES}")


def _from_numbers(column: pa.Array) -> pa.Array:
    """The size of a number gives its unit: 1e11 is the year 5138 in seconds and 1973 in milliseconds."""
    numbers = column.to_numpy()
    size = np.abs(numbers)
    if size.max(initial=0) < 1e11:
        micros = numbers * 1e6
    else:
        refuse(pa.array(~(size < 1e20)), _NOT_A_TIME)
        micros = numbers * np.select([size < 1e11, size < 1e14, size < 1e17], [1e6, 1e3, 1.0], 1e-3)
    return pa.array(np.rint(micros).astype(np.int64))


def _from_dates(text: pa.Array, order: DateOrder) -> pa.Array:
    for kind in (pa.timestamp("us"), pa.timestamp("us", "UTC")):
        try:
            text[:1].cast(kind)  # a cast that fails on every row is slow, so ask one first
            return text.cast(kind).cast(pa.int64())
        except pa.ArrowInvalid:  # not ISO 8601
            continue
    distinct = text.dictionary_encode()
    micros, valid = _parse(distinct.dictionary, order)
    refuse(pa.array(~valid).take(distinct.indices), _NOT_A_TIME)
    return pa.array(micros).take(distinct.indices)


def _parse(text: pa.Array, order: DateOrder) -> tuple[np.ndarray, np.ndarray]:
    """Microseconds, and whether each value is a real date; both of shape (values,)."""
    parts = pc.extract_regex(pc.utf8_lower(text), _PATTERNS[order])

    def number(name: str) -> np.ndarray:
        """0 for a part that is absent or a word."""
        part = pc.struct_field(parts, name).fill_null("")
        return pc.if_else(pc.match_substring_regex(part, r"^\d"), part, "0").cast(pa.float64()).to_numpy()

    def equals(name: str, value: str) -> np.ndarray:
        return pc.equal(pc.struct_field(parts, name), value).fill_null(False).to_numpy(zero_copy_only=False)

    year, day, hour, minute, second = map(number, ("year", "day", "hour", "minute", "second"))
    year = np.where(year < 100, year + np.where(year < 69, 2000, 1900), year)
    named_month = pc.index_in(pc.struct_field(parts, "month"), _MONTHS).fill_null(-1).to_numpy() + 1
    month = np.maximum(number("month"), named_month)
    hour = np.select([equals("half", "am"), equals("half", "pm")], [hour % 12, hour % 12 + 12], hour)
    zone = (number("zone_hour") * 60 + number("zone_minute")) * np.where(equals("sign", "-"), -1, 1)

    months = ((year - 1970) * 12 + month - 1).astype(np.int64).astype("datetime64[M]")
    dates = months.astype("datetime64[D]") + (day - 1).astype("timedelta64[D]")
    valid = (month >= 1) & (month <= 12) & (dates.astype("datetime64[M]") == months)
    valid &= (hour <= 24) & (minute < 60) & (second < 61)
    seconds = (hour * 60 + minute - zone) * 60 + second
    return dates.astype("datetime64[us]").astype(np.int64) + np.rint(seconds * 1e6).astype(np.int64), valid
