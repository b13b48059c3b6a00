"""Where the table starts in a text file, and whether its first row holds names."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

from gaedist.ingest.columns import is_number, names_ends, role_of, simplify

Rows = list[list[str]]


class Start(NamedTuple):
    names: list[str] | None
    first_row: int
    """Of the data, from 0."""
    width: int


def find_start(rows: Rows, given_names: Collection[str]) -> Start:
    """Look past titles and comments for the header, or else for the first row of data."""
    usual_width = Counter(len(row) for row in rows if any(row)).most_common(1)[0][0]
    given = {simplify(name) for name in given_names if not is_number(name)} - {""}
    for index, row in enumerate(rows):
        if (
            {"user", "item"} <= set(map(role_of, row))
            or names_ends(row)
            or _names_given(row, given, usual_width)
        ):
            return _below_header(rows, index)
        if len(row) == usual_width and _filled(row) > 1 and all(is_number(cell) for cell in row if cell):
            break

    start = next((index for index, row in enumerate(rows) if not _is_remark(row)), 0)
    if _is_header(rows[start], rows[start + 1 :]):
        return _below_header(rows, start)
    return Start(None, start, usual_width)


def _below_header(rows: Rows, index: int) -> Start:
    names = rows[index]
    first = next((row for row in rows[index + 1 :] if any(row)), names)
    # Some programs end only the header, or only the other rows, with a separator.
    differ_in_content = any(names[len(first) :] + first[len(names) :])
    return Start(names, index + 1, len(names if differ_in_content else first))


def _filled(row: list[str]) -> int:
    return sum(map(bool, row))


def _names_given(row: list[str], given: set[str], usual_width: int) -> bool:
    return bool(given) and given <= set(map(simplify, row)) and len(row) >= usual_width - 1


def _is_remark(row: list[str]) -> bool:
    """A blank row, a comment or a title. A lone number is more likely a row that lost its other cells."""
    if not any(row) or row[0].startswith(("#", "%")):
        return True
    return _filled(row) == 1 and not any(map(is_number, row))


def _is_header(row: list[str], below: Rows) -> bool:
    """A row without numbers that has a usual name in it, or stands above a column of numbers."""
    if any(map(is_number, row)):
        return False
    columns = zip(*(cells for cells in below if len(cells) == len(row) and any(cells)), strict=True)
    return any(map(role_of, row)) or any(all(map(is_number, column)) for column in columns)
