"""What a file format must offer. Roles, types and checks are the same for all, and live elsewhere."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import chain
from typing import TYPE_CHECKING, Literal, NamedTuple, TypeVar

import pyarrow as pa

from gaedist.errors import UserError
from gaedist.storage import Place

if TYPE_CHECKING:
    from gaedist.ingest.layouts import Layout

PREVIEW_ROWS = 100
MAX_COLUMNS = 10_000
MAX_ROWS = 100 * 10**9
SPAN_BYTES = 64 << 20
HOW_TO_SKIP = "\nTo leave out such rows, add --skip-bad-rows."
_THREADS = 16

T = TypeVar("T")
Kind = Literal["id", "title", "number", "category", "list", "counts", "text", "ignored"]
"""A ``list`` cell is an Arrow list, or has ``|`` between its values. A ``counts`` cell: ``17:2 40:1``."""


class NoRowsError(UserError):
    """A file is empty, or holds only a header."""

    def __init__(self, label: str, cause: str) -> None:
        super().__init__(label, cause)

    def __str__(self) -> str:
        return "{} {}. If it is an export, repeat it.".format(*self.args)


class Span(NamedTuple):
    """A part of a table that can be read on its own. The format says what ``start`` and ``stop`` count."""

    size: int
    start: int = 0
    stop: int = 0


class Chunk(NamedTuple):
    """Rows in the types that the file gives them."""

    columns: list[pa.Array]
    locate: Callable[[int], str]
    """The file and line of the row at an index. It may read the file again, so it is for messages only."""
    bytes_read: int
    """Of the span, so far."""
    skipped: dict[str, int]
    """Lines that are not among the rows, by reason."""


@dataclass(frozen=True)
class Table(ABC):
    file: Place
    label: str
    names: tuple[str, ...] | None
    """None without a header."""
    preview: tuple[tuple[str, ...], ...]
    """The first rows as text, at least one, all of the same width."""
    types: tuple[pa.DataType, ...] | None = field(default=None, kw_only=True)
    """None for a text file, whose start promises nothing about the rest."""
    kinds: tuple[Kind, ...] | None = field(default=None, kw_only=True)
    """For each column, what a published layout says that it holds. Links are named source and target."""
    layout: Layout | None = field(default=None, kw_only=True)

    @property
    def width(self) -> int:
        return len(self.preview[0])

    @property
    def files(self) -> list[Place]:
        return [self.file]

    @property
    def folder_time(self) -> int | None:
        """A position past the columns, at which ``chunks`` gives the dates in the names of the folders."""
        return None

    @property
    @abstractmethod
    def format(self) -> str:
        """A few words on how the file is read."""

    def spans(self) -> list[Span]:
        return [Span(self.file.size())]

    @abstractmethod
    def chunks(self, span: Span, positions: Sequence[int], skip_bad: bool = False) -> Iterator[Chunk]:
        """Stream the columns at these positions, which count from 0."""

    def read(self, positions: Sequence[int], skip_bad: bool = False) -> Iterator[Chunk]:
        """Stream all rows. Cells of text files are bytes, for ``values.tidy``, and may all be empty."""
        for span in self.spans():
            yield from self.chunks(span, positions, skip_bad)

    def identity(self, positions: Sequence[int] = ()) -> list[dict[str, object]]:
        """Of each file, for one who reads these columns. A file may move or be renamed."""
        return for_each_file(lambda file: {"size": file.size(), "checksum": file.checksum()}, self.files)


def for_each_file(ask: Callable[[Place], T], files: Sequence[Place]) -> list[T]:
    """In threads, since on S3 every question is a round trip, and a folder may hold thousands of files."""
    step = len(files) // _THREADS + 1
    runs = [files[start : start + step] for start in range(0, len(files), step)]
    with ThreadPoolExecutor(_THREADS) as pool:
        return list(chain.from_iterable(pool.map(lambda run: list(map(ask, run)), runs)))


def gather_spans(sizes: Sequence[int]) -> list[Span]:
    """Runs of small things, each large enough to be worth a job."""
    spans, start, size = [], 0, 0
    for stop, more in enumerate(sizes, 1):
        size += more
        if size >= SPAN_BYTES or stop == len(sizes):
            spans.append(Span(size, start, stop))
            start, size = stop, 0
    return spans


def numbered_from(prefix: str, first: int) -> Callable[[int], str]:
    return lambda index: f"{prefix} {first + index:,}"


def among(kept: pa.Array, locate: Callable[[int], str]) -> Callable[[int], str]:
    """``locate`` for the rows that remain at these indices."""
    return lambda index: locate(kept[index].as_py())


def preview_of(columns: Sequence[pa.Array]) -> tuple[tuple[str, ...], ...]:
    def as_text(column: pa.Array) -> list[str]:
        try:
            return [value or "" for value in column.cast(pa.string()).to_pylist()]
        except pa.ArrowException:  # lists, structs and raw bytes
            return [f"<{column.type}>"] * len(column)

    return tuple(zip(*(as_text(column[:PREVIEW_ROWS]) for column in columns), strict=True))


def check_size(label: str, width: int, rows: int) -> None:
    if width > MAX_COLUMNS:
        raise UserError(
            f"{label} has {width:,} columns; the limit is {MAX_COLUMNS:,}. "
            "Give one row per rating, not one column per item."
        )
    if rows > MAX_ROWS:
        raise UserError(f"{label} has about {rows:,} rows; the limit is {MAX_ROWS:,}. Give a part of it.")


def show_rows(rows: Sequence[Sequence[str]]) -> str:
    """The start of a table, for the end of a message."""
    lines = (" | ".join(row)[:160] for row in rows[:4])
    shown = ("".join(letter if letter.isprintable() else "?" for letter in line) for line in lines)
    return "\nIt starts with:" + "".join(f"\n  {line}" for line in shown)
