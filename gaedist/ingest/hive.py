"""Folders named like ``date=2024-01-31`` or ``year=2024/month=1``, as Hive and Spark write them."""

from __future__ import annotations

import re
from itertools import takewhile
from typing import NamedTuple
from urllib.parse import unquote

import numpy as np

from gaedist.storage import Place

_DATE_KEYS = ("date", "dt", "ds", "event_date", "day")
_NULL = "__HIVE_DEFAULT_PARTITION__"


class Period(NamedTuple):
    start: int
    stop: int
    """Both in microseconds since 1970."""


def values_of(folder: Place) -> dict[str, str]:
    """The keys and values in the names of a folder and those above it."""
    pairs = re.findall(r"[/\\](\w+)=([^/\\]*)", str(folder))
    return {key.lower(): "" if value == _NULL else unquote(value) for key, value in pairs}


def period_of(folder: Place) -> Period | None:
    values = values_of(folder)
    dates = (re.fullmatch(r"(\d{4})-?(\d\d)(?:-?(\d\d))?", values.get(key, "")) for key in _DATE_KEYS)
    date = next(filter(None, dates), None)
    parts = [*(date.groups() if date else map(values.get, ("year", "month", "day"))), values.get("hour")]
    # A year alone is more often that of a film or a birth, and a month is known only with its year.
    known = list(takewhile(lambda part: part and part.isdecimal(), parts))
    if len(known) < 2:
        return None
    try:
        start = np.datetime64(
            "".join(f"{gap}{part:0>2}" for gap, part in zip(("", "-", "-", "T"), known, strict=False))
        )
    except ValueError:
        return None
    return Period(*(int(moment.astype("datetime64[us]").astype(np.int64)) for moment in (start, start + 1)))


def ends_before(folder: Place, since: int | None) -> bool:
    return since is not None and (period := period_of(folder)) is not None and period.stop <= since
