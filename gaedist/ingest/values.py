"""Ids and ratings: from whatever type a file has to the one type that gaedist uses."""

from __future__ import annotations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

MAX_ID_BYTES = 4096


class BadValueError(Exception):
    """One value of a column cannot be used. The caller knows the file, the column and the row."""

    def __init__(self, index: int, problem: str) -> None:
        self.index = index
        self.problem = problem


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


def as_ratings(column: pa.Array) -> pa.Array:
    fix = "Mend or remove the row, or ignore all ratings with --columns rating="
    if pa.types.is_string(column.type):
        column = with_decimal_points(column)
    elif not (is_numeric(column.type) or pa.types.is_boolean(column.type)):
        raise BadValueError(0, f"has the type {column.type}. Store ratings as numbers.")
    ratings = cast(column, pa.float32(), f"is not a number. {fix}", safe=False)
    refuse(pc.invert(pc.is_finite(ratings)), f"is not a finite number. {fix}")
    return ratings


def with_decimal_points(text: pa.Array) -> pa.Array:
    if not (_bytes_of(text) == ord(",")).any():
        return text
    refuse(
        pc.match_substring_regex(text, r"^[+-]?[1-9]\d{0,2},\d{3}$"),
        "may have a decimal comma or a thousands separator. Write numbers as 1234 or 1.234.",
    )
    return pc.replace_substring(text, ",", ".")


def refuse(is_bad: pa.Array, problem: str) -> None:
    if is_bad.true_count:
        raise BadValueError(pc.index(is_bad, True).as_py(), problem)


def cast(column: pa.Array, kind: pa.DataType, problem: str, safe: bool = True) -> pa.Array:
    """Like Arrow's cast, but a failure says which value is the first to blame."""
    try:
        return column.cast(kind, safe=safe)
    except pa.ArrowInvalid:
        start, stop = 0, len(column)
    while stop - start > 1:
        middle = (start + stop) // 2
        try:
            column[start:middle].cast(kind, safe=safe)
            start = middle
        except pa.ArrowInvalid:
            stop = middle
    raise BadValueError(start, problem)


def is_numeric(kind: pa.DataType) -> bool:
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind))


def is_text(kind: pa.DataType) -> bool:
    strings = (pa.string(), pa.large_string(), pa.string_view())
    return kind in (*strings, pa.binary(), pa.large_binary(), pa.binary_view())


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
