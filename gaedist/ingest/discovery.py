"""From what a user passes to tables and sources."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import groupby

from gaedist.errors import UserError
from gaedist.ingest.archives import is_archive, label_of
from gaedist.ingest.columns import check_roles, start_of
from gaedist.ingest.domains import by_domain
from gaedist.ingest.downloads import refuse_mixed_parts
from gaedist.ingest.files import files_at
from gaedist.ingest.formats import Hints, open_file
from gaedist.ingest.frames import Data, Frame, Sparse, is_sparse, parts_of, save_frame
from gaedist.ingest.layouts import SPARSE_MATRIX, check_layout
from gaedist.ingest.netflix import MOVIE_FILE, NetflixTable
from gaedist.ingest.options import ReadOptions
from gaedist.ingest.parquet import ParquetTable
from gaedist.ingest.parts import join_alike
from gaedist.ingest.source import Source
from gaedist.ingest.table import NoRowsError, Table
from gaedist.ingest.times import IGNORE_TIMES, read_since
from gaedist.storage import PathLike, Place, place


def open_tables(
    data: Data, scratch: Place, given_names: Collection[str] = (), may_be_list: bool = False
) -> list[Table]:
    """Find the files and their formats. Rows are read later.

    Args:
        data: A file, a folder, an archive, a pattern or a table in memory, or a sequence of these.
        scratch: The folder into which archives are extracted, and tables in memory are saved.
        given_names: Names that the user gave to columns. They help to find the header.
        may_be_list: Whether a text file may have a single column.
    """
    return _open(data, scratch, Hints(given_names, None, None, may_be_list), None)


def open_sources(
    data: Data, scratch: Place, options: ReadOptions, expects_ratings: bool = False
) -> list[Source]:
    """Open tables of ratings or events, and find their columns and their meaning.

    With ``expects_ratings``, the values themselves are not asked whether they may be counts.
    """
    check_roles(options.columns)
    check_layout(options.layout)
    since = None if options.since is None else read_since(options.since)
    sources, domains = [], by_domain(data)
    for domain in list(domains) or [""]:
        tables = _open(
            domains.get(domain, data), scratch, Hints(options.columns.values(), options.layout), since
        )
        tables = join_alike(tables, options.columns.values(), needs_dates=since is not None)
        sources += [
            replace(Source.of(table, options, since, expects_ratings), domain=domain) for table in tables
        ]
    _refuse_disagreement(sources, since)
    return sources


def _refuse_disagreement(sources: Sequence[Source], since: int | None) -> None:
    examples = {source.meaning: source.label for source in sources}
    if len(examples) > 1:
        raise UserError(
            f"{', but '.join(f'{label} has {meaning}' for meaning, label in examples.items())}. "
            "Give files of one kind, or use only who met which item with --columns rating="
        )
    timeless = next((source for source in sources if not source.has_dates), None)
    if timeless and since is not None:
        raise UserError(
            f"{timeless.label} has no dates or Unix times for --since. Name them with --columns time=NAME"
            + start_of(timeless.table)
        )
    times = {source.has_dates: source.label for source in sources if source.has_times}
    if len(times) > 1:
        raise UserError(
            f"{times[True]} has dates, but the times in {times[False]} are small numbers, such as a "
            f"spreadsheet's day numbers. Save them as dates, or {IGNORE_TIMES}"
        )


def _open(data: Data, scratch: Place, hints: Hints, since: int | None) -> list[Table]:
    tables = [table for part in parts_of(data) for table in _tables(part, scratch, hints, since)]
    if not tables:
        raise UserError("No data was given. Pass a file, a folder or a data frame.")
    return tables


def _tables(part: PathLike | Frame | Sparse, scratch: Place, hints: Hints, since: int | None) -> list[Table]:
    if not isinstance(part, str | os.PathLike | Place):
        table = ParquetTable.open(save_frame(part, scratch), f"the {type(part).__name__}")
        return [replace(table, layout=SPARSE_MATRIX) if is_sparse(part) else table]
    path = place(part)
    if path.is_file() and not is_archive(path):
        return [open_file(path, hints)]
    if (named := re.fullmatch(r"(.+\.xls[xm])#(.+)", path.name, re.IGNORECASE)) and (
        path.parent / named[1]
    ).is_file():
        return [open_file(path.parent / named[1], hints._replace(sheet=named[2]))]

    files = files_at(path, scratch, since)
    refuse_mixed_parts(path, files)
    if not (tables := list(_tables_in(files, hints))):
        raise UserError(f"{label_of(path)} holds no file with rows. Check the path.")
    return tables


def _tables_in(files: Sequence[Place], hints: Hints) -> Iterator[Table]:
    table = None
    for movie_folder, group in groupby(files, lambda file: MOVIE_FILE.fullmatch(file.name) and file.parent):
        run = list(group)
        for at, file in enumerate(run):
            with suppress(NoRowsError):  # Spark and its like write empty parts
                table = open_file(file, hints, table)
                if movie_folder and isinstance(table, NetflixTable) and table.encoding == "utf-8":
                    yield replace(table, movie_files=tuple(run[at:]))
                    break
                yield table
