"""What a column holds, told by its name and content and never by the file's format or the rows' order."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gaedist.ingest.side import cells as spelling
from gaedist.ingest.side.cells import as_days, as_numbers, flat, share, without_missing
from gaedist.ingest.side.files import TEXT, as_text
from gaedist.ingest.side.options import Kind
from gaedist.ingest.side.sheets import Column
from gaedist.ingest.side.words import UNSPACED
from gaedist.ingest.times import date_orders
from gaedist.ingest.values import BadValueError, is_numeric

MOSTLY = 0.9
SMALLEST_BLOCK = 8
_SAMPLE = 2000
_SEPARATORS = {"|": 0, ";": 0.1, ",": 0.1}  # each with the share of cells that must hold it
_NUMBERS = r"(?i)^[\[(]?([\s,]*([+-]?[\d.]+(e[+-]?\d+)?|nan|null|none))+\s*[\])]?$"
_CODES = {"id", "code", "zip", "zipcode", "postcode", "isbn", "ean", "upc", "sku", "phone"}
_CODES |= {"category", "class", "cluster", "genre", "occupation", "type"}
_PROSE = {"text", "description", "summary", "abstract", "overview", "plot", "synopsis", "review", "bio"}


class Field(NamedTuple):
    name: str
    kind: Kind
    values: Any
    """Of a number, date or boolean: floats (rows,). Of a vector: floats (rows, width), maybe sparse.
    Of a category, list or counts: Arrow lists of text. Of text: Arrow text. If ignored: the reason."""
    unreadable: int = 0  # cells that count as missing, since they are no number or date
    members: tuple[str, ...] = ()  # the columns that a block was joined from


def field_of(column: Column, ids: pa.Array) -> Field:
    name, cells, kind = column
    if not isinstance(cells, pa.Array):
        return Field(name, "vector", cells)
    cells = without_missing(cells)
    if cells.null_count == len(cells):
        return Field(name, "ignored", "it is empty")
    if pa.types.is_nested(cells.type):
        if kind in (None, "vector", "list"):
            return _of_lists(name, cells, kind)
        cells = as_text(cells)
    if kind == "category" or (kind is None and _words_in(name)[-1] in _CODES):
        return _of_text(name, spelling.as_codes(cells), kind)
    if kind in ("number", "boolean") or _may_be_numbers(cells, kind):
        numbers = as_numbers(cells)
        unreadable = int(np.isnan(numbers).sum()) - cells.null_count
        if kind in ("number", "boolean", "date") or unreadable <= (1 - MOSTLY) * _filled(cells):
            field = Field(name, kind or "number", numbers, unreadable)
            return field if kind else _of_numbers(field, cells, ids)
    return _of_text(name, as_text(cells), kind)


def with_blocks(fields: Sequence[Field]) -> Iterator[Field]:
    """Join neighbouring columns of numbers that belong together, as ``e0`` to ``e127`` or many flags do."""

    def stem(field: Field) -> str | None:
        return re.sub(r"\d+", "", field.name) if _is_numbers(field) else None

    def is_sparse(field: Field) -> bool:
        return _is_numbers(field) and (field.kind == "boolean" or np.mean(field.values == 0) > 0.5)

    def is_declared(field: Field) -> bool:
        return field.kind == "vector" and field.values.ndim == 1

    for key, smallest in ((is_declared, 1), (stem, SMALLEST_BLOCK), (is_sparse, SMALLEST_BLOCK)):
        runs = [(value not in (None, False), list(run)) for value, run in groupby(fields, key)]
        fields = [
            each for fits, run in runs for each in ([block_of(run)] if fits and len(run) >= smallest else run)
        ]
    yield from fields


def _may_be_numbers(cells: pa.Array, kind: Kind | None) -> bool:
    if is_numeric(cells.type):
        return kind in (None, "vector", "date")
    return kind in (None, "vector") and np.isnan(as_numbers(_sample(cells))).mean() < 0.5


def _is_numbers(field: Field) -> bool:
    return field.kind in ("number", "boolean")


def block_of(run: Sequence[Field]) -> Field:
    values = np.stack([field.values for field in run], axis=1)
    names, unreadable = tuple(each.name for each in run), sum(each.unreadable for each in run)
    return Field(f"{names[0]} to {names[-1]}", "vector", values, unreadable, names)


def _of_numbers(field: Field, cells: pa.Array, ids: pa.Array) -> Field:
    numbers = field.values[~np.isnan(field.values)]
    if ((numbers == 0) | (numbers == 1)).all():
        return field._replace(kind="boolean")
    if cells.type == TEXT and share(cells.unique(), r"^0\d+$"):  # postal codes and their like
        return _of_text(field.name, cells, "category")
    if (numbers == np.round(numbers)).all():
        counts_up = numbers.min() in (0, 1) and (np.diff(np.sort(numbers)) == 1).all()
        if counts_up or as_text(cells).equals(ids):
            return Field(field.name, "ignored", "it only numbers the rows")
    return field


def _of_text(name: str, cells: pa.Array, kind: Kind | None) -> Field:
    sample = _sample(cells)
    if (
        kind is None
        and share(sample, r"""(?i)^[\["']*(https?://|www\.|s3://)|\.(jpe?g|png|gif|webp)$""") > 0.5
    ):
        return Field(name, "ignored", "it holds URLs")
    if kind == "date" or (kind is None and _are_dates(sample)):
        days = as_days(cells)
        return Field(name, "date", days, int(np.isnan(days).sum()) - cells.null_count)
    if kind == "counts" or (kind is None and _are_counts(sample)):
        return Field(name, "counts", pc.ascii_split_whitespace(cells))
    if kind in (None, "list", "vector") and (lists := _lists_in(cells, sample, kind)) is not None:
        return _of_lists(name, lists, kind)
    if kind in ("text", "title") or (kind is None and _is_prose(name, cells, sample)):
        return Field(name, "text", cells)
    if kind is None and _filled(cells) > 20 and _distinct_share(cells) > 0.98:
        return Field(name, "ignored", "nearly every value is different, as ids are")
    return Field(name, "category", pa.LargeListArray.from_arrays(np.arange(len(cells) + 1), cells))


def _lists_in(cells: pa.Array, sample: pa.Array, kind: Kind | None) -> pa.Array | None:
    if kind == "vector" or (share(sample, _NUMBERS) > MOSTLY and share(sample, r"\d[\s,]+[-+.\d]") > 0.5):
        return spelling.split_numbers(cells)
    if share(sample, r"(?s)^[\[{].*[\]}]$") > MOSTLY:
        return spelling.split_literals(cells)
    for separator, least in _SEPARATORS.items():
        if share(sample, re.escape(separator)) <= (0 if kind else least):
            continue
        # Labels are short and recur, unlike the pieces of sentences between commas.
        if kind or _mean_words(spelling.split(sample, separator).values) <= 3:
            lists = spelling.split(cells, separator)
            if kind or _distinct_share(lists.values) <= 0.7:
                return lists
    return None


def _of_lists(name: str, lists: pa.Array, kind: Kind | None) -> Field:
    _, values = flat(lists)
    if not len(values):
        return Field(name, "ignored", "it is empty")
    sample = as_text(_sample(values))
    are_numbers = share(sample, spelling.NUMBER) == 1
    if (kind == "vector" or (are_numbers and not kind)) and (vectors := _vectors(lists, kind)) is not None:
        return Field(name, "vector", vectors)
    labels = spelling.with_values(lists, as_text(lists.values))
    if kind is None and share(sample, r"^https?://") > 0.5:
        return Field(name, "ignored", "it holds URLs")
    if kind is None and _mean_words(sample) > 6:  # paragraphs
        filled = spelling.with_values(labels, labels.values.fill_null(""))
        return Field(name, "text", pc.binary_join(filled, pa.scalar(" ", TEXT)))
    return Field(name, "list", labels)


def _vectors(lists: pa.Array, kind: Kind | None) -> np.ndarray | None:
    """Shape (rows, width). None for lists of whole numbers that differ in length: those are labels."""
    values, lengths = lists.flatten(), pc.list_value_length(lists).fill_null(0).to_numpy()
    if values.type == TEXT:  # splitting leaves empty pieces
        is_value = pc.not_equal(values, "").fill_null(True)
        owners = np.repeat(np.arange(len(lists)), lengths)[is_value.to_numpy(zero_copy_only=False)]
        values, lengths = values.filter(is_value), np.bincount(owners, minlength=len(lists))
    numbers = as_numbers(without_missing(values))
    width = np.bincount(lengths[lengths > 0]).argmax()
    is_odd = (lengths > 0) & (lengths != width)
    if kind is None and (is_odd.any() or width == 1) and not (numbers % 1 > 0).any():
        return None
    if is_odd.any():
        raise BadValueError(int(is_odd.argmax()), f"is not a vector of {width:,} numbers, like the others.")
    vectors = np.full((len(lists), width), np.nan, np.float32)
    vectors[lengths > 0] = numbers.reshape(-1, width)
    return vectors


def _are_dates(sample: pa.Array) -> bool:
    """Dates, perhaps among bare years. Sizes and versions, such as 1.2.10, have no year of four digits."""
    texts = sample.filter(pc.invert(pc.match_substring_regex(sample, r"^\d{4}(-\d\d)?$"))).to_pylist()
    dates = sum(
        bool(date_orders(text) and re.search(r"\d{4}|[/a-zA-Z]|\d\d\.\d\d\.", text)) for text in texts
    )
    return dates > MOSTLY * len(texts)


def _are_counts(sample: pa.Array) -> bool:
    return share(sample, r"^(\s*\S+:[\d.]+)+$") > MOSTLY and share(sample, r"\s") > 0


def _is_prose(name: str, cells: pa.Array, sample: pa.Array) -> bool:
    words = _mean_words(sample)
    return _words_in(name)[-1] in _PROSE or words > 6 or (words > 1.5 and _distinct_share(cells) > 0.8)


def _mean_words(sample: pa.Array) -> float:
    return (
        pc.mean(pc.count_substring_regex(sample, rf"{UNSPACED}{{2}}|\s+")).as_py() + 1 if len(sample) else 0
    )


def _sample(cells: pa.Array) -> pa.Array:
    """Evenly spread. Cells are in the order of their nodes, which the file's order does not change."""
    filled = cells.drop_null()
    return filled.take(np.arange(0, len(filled), len(filled) // _SAMPLE + 1))


def _distinct_share(cells: pa.Array) -> float:
    return pc.count_distinct(cells).as_py() / _filled(cells)


def _filled(cells: pa.Array) -> int:
    return len(cells) - cells.null_count


def _words_in(name: str) -> list[str]:
    """``imdbId`` has two, and ``valid`` one."""
    return re.findall(r"[^\W_]+", re.sub(r"([a-z])([A-Z])", r"\1 \2", name).lower()) or [""]
