"""From what a user passes to one source per file."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterator, Sequence
from typing import TypeAlias

from gaedist.errors import UserError
from gaedist.ingest.columns import check_roles
from gaedist.ingest.frames import Frame, save_frame
from gaedist.ingest.options import ReadOptions
from gaedist.ingest.parquet import ParquetTable
from gaedist.ingest.source import Source
from gaedist.ingest.table import NoRowsError, Table
from gaedist.ingest.text import TextTable
from gaedist.storage import PathLike, Place, place

Data: TypeAlias = PathLike | Frame | Sequence[PathLike | Frame]

_PARQUET_EXTENSIONS = {"parquet", "pq"}
_TABLE_EXTENSIONS = {"csv", "tsv", *_PARQUET_EXTENSIONS}


def open_tables(data: Data, scratch: Place, given_names: Collection[str] = ()) -> list[Table]:
    """Find the files and their formats. Rows are read later.

    Args:
        data: A file, a folder of files or a table in memory, or a sequence of these.
        scratch: The folder in which tables in memory are saved as Parquet.
        given_names: Names that the user gave to columns. They help to find the header.
    """
    parts = data if isinstance(data, Sequence) and not isinstance(data, str | bytes) else [data]
    tables = [table for part in parts for table in _tables(part, scratch, given_names)]
    if not tables:
        raise UserError("No data was given. Pass a file, a folder or a data frame.")
    return tables


def open_sources(data: Data, scratch: Place, options: ReadOptions) -> list[Source]:
    """Open tables of ratings or events, and find their columns."""
    check_roles(options.columns)
    tables = open_tables(data, scratch, options.columns.values())
    sources = [Source.of(table, options.columns) for table in tables]
    examples = {source.has_ratings: source.label for source in sources}
    if len(examples) == 2:
        raise UserError(
            f"{examples[True]} has ratings, but {examples[False]} has none. "
            "Give files of one kind, or ignore all ratings with --columns rating="
        )
    return sources


def _tables(part: PathLike | Frame, scratch: Place, given: Collection[str]) -> list[Table]:
    if not isinstance(part, str | os.PathLike | Place):
        label = f"the {type(part).__name__}"
        return [ParquetTable.open(save_frame(part, scratch), label)]
    path = place(part)
    if path.is_file():
        return [_open_file(path, given)]

    tables = []
    for file in _files_in(path):
        try:
            tables.append(_open_file(file, given))
        except NoRowsError:  # Spark and its like write empty parts
            continue
    if not tables:
        cause = "holds no file with rows" if path.children() else "does not exist, or is an empty folder"
        raise UserError(f"{path} {cause}. Check the path.")
    return tables


def _open_file(file: Place, given: Collection[str]) -> Table:
    """Choose the reader for a file's format."""
    try:
        with file.open() as stream:
            magic = stream.read(4)
    except PermissionError:
        raise UserError(f"{file} may not be read by this user. Change its permissions.") from None
    if not magic:
        raise NoRowsError(str(file), "is empty")
    if magic == b"PAR1" or file.name.lower().rpartition(".")[2] in _PARQUET_EXTENSIONS:
        return ParquetTable.open(file, str(file))
    return TextTable.open(file, str(file), given)


def _files_in(folder: Place) -> list[Place]:
    """The files named like tables if there are any, so that a README beside them does no harm."""
    files = list(_walk(folder))
    return [file for file in files if _TABLE_EXTENSIONS & set(file.name.lower().split(".")[1:])] or files


def _walk(folder: Place) -> Iterator[Place]:
    for name in folder.children():
        if not name.startswith((".", "_", "~$")):
            child = folder / name
            yield from [child] if child.is_file() else _walk(child)
