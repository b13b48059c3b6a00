"""Ids and ratings: from whatever type a file has to the one type that gaedist uses."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

MAX_ID_BYTES = 4096
_MOST_DIGITS = 18  # of a number that surely fits int64


class BadValueError(Exception):
    """One value of a column cannot be used. The caller knows the file, the column and the row."""

    def __init__(self, index: int, problem: str, find_all: Callable[[], pa.Array] | None = None) -> None:
        self.index = index
        self.problem = problem
        self.find_all = find_all
        """Marks every value with this problem. None if the column as a whole is at fault."""


def as_column(cells: Sequence[object]) -> pa.Array:
    """Python's values as numbers if all are, or else as text in which 7.0 is 7."""
    kinds = set(map(type, cells)) - {type(None)}
    if kinds and (kinds <= {int, float} or kinds == {bool}):
        with suppress(pa.ArrowInvalid, OverflowError):  # integers too large to be exact
            return pa.array(cells)
    return pa.array([None if cell is None else as_text(cell) for cell in cells], pa.string())


def as_text(cell: object) -> str:
    is_whole = isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53
    return f"{cell:.0f}" if is_whole else str(cell)


def plain_integers(column: pa.Array) -> pa.Array:
    """Text as int64 if every value is how its number is written, as 7 is and 007 is not; else unchanged."""
    if column.type not in (pa.binary(), pa.string()) or column.null_count or not len(column):
        return column
    offsets = np.frombuffer(column.buffers()[1], np.int32)[column.offset :][: len(column) + 1]
    content = _bytes_of(column)
    digits = content[offsets[0] : offsets[-1]]
    if not digits.size or digits.max() > ord("9") or digits.min() < ord("0"):
        return column
    lengths = np.diff(offsets)
    if lengths.min() == 0 or lengths.max() > _MOST_DIGITS:
        return column
    if len(digits) == len(column):
        return pa.array(np.subtract(digits, ord("0"), dtype=np.int64))
    if ((content.take(offsets[:-1]) == ord("0")) & (lengths > 1)).any():
        return column
    return column.cast(pa.int64())


def tidy(column: pa.Array) -> pa.Array:
    """Decode categories; make any kind of text a trimmed string, and null where it is empty."""
    if pa.types.is_dictionary(column.type):
        return _tidy_categories(column)
    if pa.types.is_null(column.type):
        return column.cast(pa.string())
    if not is_text(column.type):
        return column
    text = cast(column, pa.string(), "is not UTF-8 like the start of the file. Save the file as UTF-8.")
    content = _bytes_of(text)
    # As int8, the bytes of all spaces, ASCII or not, are at most 32.
    if content.size and content.view(np.int8).min() <= ord(" "):
        text = pc.utf8_trim_whitespace(text)
    lengths = pc.binary_length(text)
    if pc.min(lengths).as_py() == 0:
        text = pc.if_else(pc.equal(lengths, 0), None, text)
    return text


def as_ids(column: pa.Array) -> pa.Array:
    """Text stays text, whatever it looks like. Numbers become int64."""
    kind = column.type
    if pa.types.is_string(kind):
        refuse(
            pc.greater(pc.binary_length(column), MAX_ID_BYTES),
            f"is longer than {MAX_ID_BYTES:,} bytes, the limit for an id. Look for a quote left open.",
        )
        return column
    if pa.types.is_uint64(kind):  # some may not fit int64, and all batches must agree
        return column.cast(pa.string())
    if pa.types.is_floating(kind):
        exact_up_to = 2.0 ** (np.finfo(f"float{kind.bit_width}").nmant + 1)
        column = column.cast(pa.float64())
        refuse(
            pc.greater_equal(pc.abs(column), exact_up_to),
            "is too large to be exact as a float. Export the ids again, as integers or text.",
        )
    elif not is_numeric(kind):
        raise BadValueError(0, f"has the type {kind}. Store ids as integers or text.")
    return cast(column, pa.int64(), "is not a 64-bit whole number. Store ids as integers or text.")


def gives_integer_ids(kind: pa.DataType) -> bool:
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    return is_numeric(kind) and not pa.types.is_uint64(kind)


def as_numbers(column: pa.Array, role: str) -> pa.Array:
    """Ratings or counts, as finite float32."""
    fix = f"Mend or remove the row, or ignore all {role}s with --columns {role}="
    if pa.types.is_string(column.type):
        column = with_decimal_points(column)
    elif not (is_numeric(column.type) or pa.types.is_boolean(column.type)):
        raise BadValueError(0, f"has the type {column.type}. Store {role}s as numbers.")
    numbers = cast(column, pa.float32(), f"is not a number. {fix}", safe=False)
    refuse(pc.invert(pc.is_finite(numbers)), f"is not a finite number. {fix}")
    return numbers


def as_words(column: pa.Array) -> pa.Array:
    if pa.types.is_nested(column.type):
        raise BadValueError(0, f"has the type {column.type}. Store it as text.")
    return column.cast(pa.string())


def without_point_zero(column: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(column, r"^(-?\d+)\.0$", r"\1") if is_text(column.type) else column


def with_decimal_points(text: pa.Array) -> pa.Array:
    if not (_bytes_of(text) == ord(",")).any():
        return text
    refuse(
        pc.match_substring_regex(text, r"^[+-]?[1-9]\d{0,2},\d{3}$"),
        "may have a decimal comma or a thousands separator. Write numbers as 1234 or 1.234.",
    )
    return pc.replace_substring(text, ",", ".")


def refuse(is_bad: pa.Array, problem: str, skippable: bool = True) -> None:
    if is_bad.true_count:
        find_all = partial(is_bad.fill_null, False) if skippable else None
        raise BadValueError(pc.index(is_bad, True).as_py(), problem, find_all)


def cast(column: pa.Array, kind: pa.DataType, problem: str, safe: bool = True) -> pa.Array:
    """Like Arrow's cast, but a failure says which value is the first to blame."""

    def failures(values: pa.Array, start: int = 0) -> Iterator[int]:
        try:
            values.cast(kind, safe=safe)
        except pa.ArrowInvalid:
            if half := len(values) // 2:
                yield from failures(values[:half], start)
                yield from failures(values[half:], start + half)
            else:
                yield start

    def find_all() -> pa.Array:
        distinct = column.unique()
        return pc.is_in(column, distinct.take(list(failures(distinct))))

    try:
        return column.cast(kind, safe=safe)
    except pa.ArrowInvalid:
        raise BadValueError(next(failures(column)), problem, find_all) from None


def is_numeric(kind: pa.DataType) -> bool:
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind))


def is_text(kind: pa.DataType) -> bool:
    strings = (pa.string(), pa.large_string(), pa.string_view())
    return kind in (*strings, pa.binary(), pa.large_binary(), pa.binary_view())


def in_one_piece(column: pa.ChunkedArray) -> pa.Array:
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()  # which always copies


def highest_byte(text: pa.Array) -> int:
    return int(_bytes_of(text).max(initial=0))


def lowest_byte(text: pa.Array) -> int:
    """A test, far quicker than any search, for whether a column can hold a given sign."""
    return int(_bytes_of(text).min(initial=255))


def _bytes_of(text: pa.Array) -> np.ndarray:
    """The bytes of all values of a string or binary array; of a slice, maybe more."""
    return np.frombuffer(text.buffers()[2] or b"", np.uint8)


def _tidy_categories(column: pa.DictionaryArray) -> pa.Array:
    categories = column.dictionary
    if is_text(categories.type):
        categories = categories.cast(pa.binary())  # Arrow cannot take from string views
    return tidy(categories.take(column.indices))
