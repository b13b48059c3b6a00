"""A features file as its ids and its other columns."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from itertools import count
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gaedist.config import suggest
from gaedist.errors import UserError
from gaedist.ingest.columns import ROW_NUMBERS, is_number, role_of, simplify
from gaedist.ingest.side.files import TEXT, Matrix, joined, read_columns
from gaedist.ingest.side.options import Kind
from gaedist.ingest.table import Table

_TOTALS = ("total", "totals", "grandtotal")


class Column(NamedTuple):
    name: str
    cells: Any  # an Arrow array, or the values of a Matrix
    kind: Kind | None  # if the user or a published layout says


class Sheet(NamedTuple):
    label: str
    id_name: str | None  # None where a row's number is its id
    ids: pa.Array  # text
    columns: list[Column]
    skipped: Counter[str]  # rows, by reason
    is_encoded: bool = False


def read_sheets(
    files: Sequence[Table | Matrix], node_set: str, given: Mapping[str, Kind], skip_bad: bool
) -> list[Sheet]:
    """Files that are parts of one table become one sheet. No two columns get the same name."""
    known = [each for file in files if isinstance(file, Table) for each in enumerate(_names(file, node_set))]
    for key in given:
        if files and not any(_matches(key, name, at) for at, name in known):
            raise UserError(
                f"The setting side.{node_set}.{key} names no column of {files[0].label}. "
                + suggest(key, [name for _, name in known[:30]])
            )
    groups: list[list[Sheet]] = []
    for file in files:
        sheet = _of_matrix(file) if isinstance(file, Matrix) else _of_table(file, node_set, given, skip_bad)
        if group := next((group for group in groups if _continues(sheet, group[0])), None):
            group.append(sheet)
        else:
            groups.append([sheet])
    taken: set[str] = set()
    return [sheet._replace(columns=_named_apart(sheet.columns, taken)) for sheet in map(_stacked, groups)]


def _of_matrix(matrix: Matrix) -> Sheet:
    """A row of zeros describes nothing: it pads the matrix where ids have gaps."""
    rows = np.flatnonzero((matrix.values != 0).sum(axis=1))
    values = matrix.values if len(rows) == matrix.values.shape[0] else matrix.values[rows]
    name = matrix.file.name[: -len(".npy")] if matrix.file else "matrix"
    id_name, ids = (
        (None, pa.array(rows).cast(TEXT)) if matrix.ids is None else ("node_id", matrix.ids.take(rows))
    )
    return Sheet(matrix.label, id_name, ids, [Column(name, values, "vector")], Counter(), matrix.is_encoded)


def _of_table(table: Table, node_set: str, given: Mapping[str, Kind], skip_bad: bool) -> Sheet:
    names = _names(table, node_set)
    kinds: list[Kind | None] = list(table.kinds or [None] * table.width)
    if "id" in given.values():
        kinds = [None if kind == "id" else kind for kind in kinds]
    for key, kind in sorted(given.items(), key=lambda each: "*" not in each[0]):
        kinds = [kind if _matches(key, names[at], at) else old for at, old in enumerate(kinds)]
    id_at = kinds.index("id") if "id" in kinds else _id_position(names, node_set)
    others = [at for at, kind in enumerate(kinds) if at != id_at and kind not in ("id", "ignored")]
    if "title" not in kinds:
        ranks = {at: _title_rank(names[at], node_set) for at in others if kinds[at] is None}
        if titled := sorted((rank, at) for at, rank in ranks.items() if rank is not None):
            kinds[titled[0][1]] = "title"
    (ids, *cells), skipped = read_columns(table, id_at, others, _header_rows(table, node_set), skip_bad)
    if len(ids) > 1 and simplify(ids[-1].as_py()) in _TOTALS:
        ids, cells = ids[:-1], [each[:-1] for each in cells]
        skipped["rows_of_totals"] += 1
    columns = [Column(names[at], each, kinds[at]) for at, each in zip(others, cells, strict=True)]
    return Sheet(table.label, names[id_at], ids, columns, skipped)


def _names(table: Table, node_set: str) -> Sequence[str]:
    if rows := _header_rows(table, node_set):
        return table.preview[rows - 1]
    return table.names or [f"column {at + 1}" for at in range(table.width)]


def _header_rows(table: Table, node_set: str) -> int:
    """How many rows the reader took for data, up to and with the names.

    Features may be all text, and their names numbers, so a header need not stand out from its rows.
    """
    if table.names and (all(table.names) or any(_is_id_name(name, node_set) for name in table.names)):
        return 0
    first, *below = table.preview

    def has_digit(cell: str) -> bool:
        return any(map(str.isdigit, cell))

    for number, row in enumerate(table.preview[:3], 1):
        # As values, "book" and "ID" are no rarity.
        cells = row[:1] if any(map(is_number, row)) else row
        if any(_is_id_name(cell, node_set) and simplify(cell).endswith("id") for cell in cells):
            return number
        if all(row):  # only titles and the names of groups, which have gaps, stand above a header
            break
    if table.names or has_digit(first[0]):
        return 0
    has_title = any(_title_rank(cell, node_set) is not None for cell in first)
    ids_differ = bool(below) and all(has_digit(row[0]) for row in below)
    return int(has_title or ids_differ)


def _is_id_name(name: str, node_set: str) -> bool:
    return simplify(name) == "id" or role_of(name) == node_set.removesuffix("s")


def _id_position(names: Sequence[str], node_set: str) -> int:
    """``item_id`` before ``id``, and that before ``artist_id``, which may describe the item."""
    own = node_set.removesuffix("s")
    simple = [simplify(name) for name in names]
    usual = [at for at, name in enumerate(names) if _is_id_name(name, node_set)]
    first = next((at for at, name in enumerate(simple) if not ROW_NUMBERS.fullmatch(name)), 0)
    choices = [
        *(at for best in (f"{own}id", own, "id", "parentasin") for at in usual if simple[at] == best),
        *([first] if simple[first].endswith("id") and role_of(names[first]) is None else []),
        *(at for at in usual if simple[at].endswith(("id", "asin", "isbn", "sku"))),
        *(at for at in usual if at == first),
    ]
    # A first column without a name is a frame's index, which holds the ids if no other column does.
    return choices[0] if choices else 0


def _title_rank(name: str, node_set: str) -> int | None:
    """Lower for a likelier name: ``title``, then ``movie_title``, ``name`` and ``movie_name``."""
    simple = simplify(name)
    for rank, ending in enumerate(("title", "name")):
        noun = simple.removesuffix(ending)
        if simple.endswith(ending) and (noun in ("", "primary", "display") or _is_id_name(noun, node_set)):
            return 2 * rank + bool(noun)
    return None


def _matches(key: str, name: str, position: int) -> bool:
    pattern = "*".join(map(simplify, key.split("*")))
    return key == str(position + 1) or fnmatchcase(simplify(name), pattern)


def _continues(sheet: Sheet, earlier: Sheet) -> bool:
    """The same columns for other ids. For the same ids they are other features, as two embeddings are."""
    if sheet.id_name is None or [each.name for each in sheet.columns] != [e.name for e in earlier.columns]:
        return False
    return 2 * pc.is_in(sheet.ids, earlier.ids).true_count <= min(len(sheet.ids), len(earlier.ids))


def _stacked(parts: Sequence[Sheet]) -> Sheet:
    if len(parts) == 1:
        return parts[0]
    columns = [
        same[0]._replace(cells=joined([column.cells for column in same]))
        for same in zip(*(part.columns for part in parts), strict=True)
    ]
    return parts[0]._replace(
        ids=joined([part.ids for part in parts]),
        columns=columns,
        skipped=sum((part.skipped for part in parts), Counter()),
    )


def _named_apart(columns: Iterable[Column], taken: set[str]) -> list[Column]:
    renamed = []
    for column in columns:
        names = (f"{column.name} ({number})" if number > 1 else column.name for number in count(1))
        renamed.append(column._replace(name=next(name for name in names if name not in taken)))
        taken.add(renamed[-1].name)
    return renamed
