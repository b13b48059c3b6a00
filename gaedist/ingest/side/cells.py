"""Numbers, dates and lists, in the ways that cells of text spell them."""

from __future__ import annotations

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gaedist.ingest.side.files import TEXT, as_text
from gaedist.ingest.side.words import folded
from gaedist.ingest.times import as_times, date_orders, settle_order
from gaedist.ingest.values import BadValueError, is_numeric

_NO_VALUE = r"- -- ? NA N/A n/a #N/A NaN nan NaT NULL null None <NA> \N 0000-00-00"
_MISSING = pa.array(["", "0000-00-00 00:00:00", *_NO_VALUE.split()], TEXT)
_TRUTHS = pa.array(["false", "true", "no", "yes", "n", "y"], TEXT)
NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"
_GROUPED = r"^[+-]?[1-9]\d{{0,2}}([{}]\d{{3}})+$"
_QUOTED = r""""((?:[^"\\]|\\.)*)"|'((?:[^'\\]|\\.)*)'"""
_KEY = r"""(?:"[^"]*"|'[^']*'):"""
_BARE = r"""([^,\[\]{}]+)"""
_END = "\x1f"


def without_missing(cells: pa.Array) -> pa.Array:
    """Null for ``NA`` and its like."""
    return pc.if_else(pc.is_in(cells, _MISSING), None, cells) if cells.type == TEXT else cells


def share(cells: pa.Array, pattern: str) -> float:
    """Of the cells that are not empty, the part in which the pattern occurs."""
    return pc.match_substring_regex(cells, pattern).true_count / max(1, len(cells) - cells.null_count)


def as_numbers(cells: pa.Array) -> np.ndarray:
    """float32, so that a file's own precision does not matter; NaN for what is no finite number."""
    if not is_numeric(cells.type):
        cells = cells.cast(pa.float64()) if _are_plain_numbers(cells) else _spelled_numbers(cells)
    numbers = cells.cast(pa.float32(), safe=False).to_numpy(zero_copy_only=False)
    return np.where(np.isfinite(numbers), numbers, np.nan)


def as_codes(cells: pa.Array) -> pa.Array:
    """As text. Some programs save a column of whole numbers with gaps as 3.0, and others as 3."""
    return pc.replace_substring_regex(as_text(cells), r"^(-?\d+)[.,]0$", r"\1")


def as_days(cells: pa.Array) -> np.ndarray:
    """Since 1970; NaN for what does not look like a date. A year alone stands for its first day."""
    distinct = cells.dictionary_encode()
    text = pc.replace_substring_regex(distinct.dictionary.cast(pa.string()), r"^(\d{4})$", r"\1-01")
    text = pc.replace_substring_regex(text, r"^(\d{4}-\d\d)$", r"\1-01")
    is_date = pc.match_substring_regex(text, r"\d.*[-/. ].*\d")
    dates, days = text.filter(is_date), np.full(len(text), np.nan)
    if len(dates):
        example = pc.min(dates).as_py()
        orders = date_orders(example) or ["year-first"]
        order = settle_order([dates]) if orders[1:] else orders[0]
        if order is None:
            raise BadValueError(
                pc.index(cells, example).as_py(), "does not show whether the day or the month comes first."
            )
        try:
            days[is_date.to_numpy(zero_copy_only=False)] = as_times(dates, order).to_numpy() / 86_400e6
        except BadValueError as bad:
            culprit = distinct.dictionary.filter(is_date)[bad.index]
            raise BadValueError(pc.index(cells, culprit).as_py(), "is not a date like the others.") from None
    return pa.array(days).take(distinct.indices).to_numpy(zero_copy_only=False)


def split_literals(cells: pa.Array) -> pa.Array:
    """The values in JSON or Python lists and records, however deep, as flat lists of text."""
    marked = pc.replace_substring_regex(
        cells, rf"(?:[\s,\[\]{{}}]|{_KEY})*(?:{_QUOTED}|{_BARE})?", rf"\1\2\3{_END}"
    )
    lists = split(marked, _END)
    labels = lists.values.dictionary_encode()
    if pc.match_substring(labels.dictionary, "\\").true_count:
        spelled = pa.array([_unescape(label) for label in labels.dictionary.to_pylist()], TEXT)
        return with_values(lists, spelled.take(labels.indices))
    return lists


def split_numbers(cells: pa.Array) -> pa.Array:
    """``[1, 2]``, ``[1 2]`` and ``1 2`` as lists of text."""
    return pc.ascii_split_whitespace(pc.replace_substring(pc.ascii_trim(cells, "[]() "), ",", " "))


def split(cells: pa.Array, separator: str) -> pa.Array:
    lists = pc.split_pattern(cells, separator)
    return with_values(lists, pc.utf8_trim_whitespace(lists.values))


def with_values(lists: pa.Array, values: pa.Array) -> pa.Array:
    return type(lists).from_arrays(lists.offsets, values)


def flat(lists: pa.Array) -> tuple[np.ndarray, pa.Array]:
    """The values that are not missing, and the list that each is in."""
    values = without_missing(lists.flatten())
    owners = np.repeat(np.arange(len(lists)), pc.list_value_length(lists).fill_null(0).to_numpy())
    if not values.null_count:
        return owners, values
    return owners[values.is_valid().to_numpy(zero_copy_only=False)], values.drop_null()


def _are_plain_numbers(cells: pa.Array) -> bool:
    try:
        cells[:100].cast(pa.float64())  # a cast that fails on every row is slow, so ask a few first
        cells.cast(pa.float64())
    except pa.ArrowInvalid:
        return False
    return not _dots_group_thousands(cells)


def _spelled_numbers(cells: pa.Array) -> pa.Array:
    """Reads true and false, ``$1,234.50``, ``1.234,5`` and ``12 %``."""
    distinct = cells.dictionary_encode()
    text = pc.replace_substring(folded(distinct.dictionary), "\u2212", "-")
    truths = pc.index_in(text, _TRUTHS)
    if not truths.null_count:
        return pc.bit_wise_and(truths, 1).take(distinct.indices)
    text = pc.replace_substring_regex(text, r"(\d)[\p{Zs}'\x{2019}](\d{3})", r"\1\2")
    text = pc.replace_substring_regex(text, r"\p{Zs}*[\p{Sc}%]\p{Zs}*", "")
    # The column as a whole tells what a comma means: some cell has it where no thousands can be.
    commas = text.filter(pc.match_substring_regex(text, r"^[+-]?[\d.]*,\d+([eE][+-]?\d+)?$"))
    if (len(commas) and share(commas, _GROUPED.format(",")) < 1) or _dots_group_thousands(text):
        text = pc.replace_substring_regex(text, r"\.(\d{3})\b", r"\1")
        text = pc.replace_substring(text, ",", ".")
    else:
        text = pc.replace_substring_regex(text, r",(\d{3})\b", r"\1")
    numbers = pc.if_else(pc.match_substring_regex(text, NUMBER), text, None).cast(pa.float64())
    return numbers.take(distinct.indices)


def _dots_group_thousands(text: pa.Array) -> bool:
    """As in 950, 1.200: a program that wrote the zeros of a fraction would have written 950.000."""
    has_dot = pc.match_substring(text, ".")
    if not has_dot.true_count or not has_dot.false_count:
        return False
    dotted = text.filter(has_dot)
    return share(dotted, _GROUPED.format(".")) == 1 and share(dotted, r"0$|\..*\.") > 0


def _unescape(label: str) -> str:
    def letter(match: re.Match[str]) -> str:
        return chr(int(match[1][1:], 16)) if match[1] else {"n": "\n", "t": "\t"}.get(match[2], match[2])

    halves = re.sub(r"\\(?:(u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2})|(.))", letter, label)
    return halves.encode("utf-16", "surrogatepass").decode("utf-16", "replace")  # JSON splits some letters
