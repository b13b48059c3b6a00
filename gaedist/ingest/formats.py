"""Which reader a file needs."""

from __future__ import annotations

from collections.abc import Collection
from typing import NamedTuple

from gaedist.errors import UserError
from gaedist.ingest.adjacency import AdjacencyTable
from gaedist.ingest.archives import label_of
from gaedist.ingest.dialect import is_one_column
from gaedist.ingest.encoding import Head, plain_errors
from gaedist.ingest.jsonlines import JsonTable, is_json
from gaedist.ingest.layouts import layout_of
from gaedist.ingest.netflix import NetflixTable
from gaedist.ingest.parquet import ParquetTable
from gaedist.ingest.table import NoRowsError, Table
from gaedist.ingest.text import TextTable
from gaedist.ingest.workbook import SheetTable
from gaedist.storage import Place


class Hints(NamedTuple):
    """What the user said that helps to open a file."""

    names: Collection[str]
    layout: str | None
    sheet: str | None = None
    may_be_list: bool = False
    """Whether one column will do."""


def open_file(file: Place, hints: Hints, sibling: Table | None = None) -> Table:
    """``sibling`` is a file of the same folder, which probably has the same format."""
    label, extension = label_of(file), file.name.lower().rpartition(".")[2]
    with plain_errors(label):
        magic = file.read_range(0, 4)
    if not magic:
        raise NoRowsError(label, "is empty")
    if magic == b"PAR1" or extension in ("parquet", "pq"):
        return ParquetTable.open(file, label)
    if magic == b"PK\3\4":
        return SheetTable.open(file, label, hints.sheet, hints.names)
    if magic == b"\xd0\xcf\x11\xe0":
        raise UserError(
            f"{label} is an .xls workbook, or has a password. Save it as .xlsx without one, or as CSV."
        )
    head = Head.of(file, label)
    with plain_errors(label):
        return (isinstance(sibling, TextTable) and sibling.for_sibling(head)) or _open_text(head, hints)


def _open_text(head: Head, hints: Hints) -> Table:
    layout = layout_of(head, hints.layout)
    if layout and layout.encoding and not head.shows_unicode():
        head = head._replace(encoding=layout.encoding)
    if is_json(head.sample()):
        return JsonTable.of(head, layout)
    if hints.may_be_list and is_one_column(head.sample()):
        return TextTable.of_lines(head)
    if layout and layout.syntax == "blocks":
        return NetflixTable.of(head, layout)
    if layout and layout.syntax != "cells":
        return AdjacencyTable.of(head, layout)
    return TextTable.open(head, layout, hints.names)
