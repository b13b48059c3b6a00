"""What a file format must offer. Roles, types and checks are the same for all, and live elsewhere."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import pyarrow as pa

from gaedist.errors import UserError
from gaedist.storage import Place

PREVIEW_ROWS = 100
MAX_COLUMNS = 10_000

Kind = Literal["id", "title", "number", "category", "list", "counts", "text", "ignored"]
"""A ``list`` cell is an Arrow list, or has ``|`` between its values. A ``counts`` cell: ``17:2 40:1``."""


class NoRowsError(UserError):
    """A file is empty, or holds only a header."""

    def __init__(self, label: str, cause: str) -> None:
        super().__init__(label, cause)

    def __str__(self) -> str:
        return "{} {}. Give a file with one row per rating; if it is an export, repeat it.".format(*self.args)


class Span(NamedTuple):
    """A part of a file that can be read on its own."""

    size: int
    row_groups: tuple[int, ...] = ()


class Chunk(NamedTuple):
    """Consecutive rows, in the types that the file gives them."""

    columns: list[pa.Array]
    first_row: int
    """The number by which a message names the first of these rows."""
    bytes_read: int
    """Of the span, so far."""


@dataclass(frozen=True)
class Table(ABC):
    file: Place
    label: str
    names: tuple[str, ...] | None
    """None without a header."""
    preview: tuple[tuple[str, ...], ...]
    """The first rows as text, at least one, all of the same width."""
    kinds: tuple[Kind, ...] | None = field(default=None, kw_only=True)
    """For each column, what a published layout says that it holds. Links are named source and target."""

    @property
    def width(self) -> int:
        return len(self.preview[0])

    @property
    @abstractmethod
    def format(self) -> str:
        """A few words on how the file is read."""

    @abstractmethod
    def spans(self) -> list[Span]: ...

    @abstractmethod
    def chunks(self, span: Span, positions: Sequence[int]) -> Iterator[Chunk]:
        """Stream the columns at these positions, which count from 0."""

    def read(self, positions: Sequence[int]) -> Iterator[Chunk]:
        """Stream all rows. Cells of text files are bytes, for ``values.tidy``; blank lines are empty rows."""
        for span in self.spans():
            yield from self.chunks(span, positions)

    def identity(self) -> list[dict[str, object]]:
        """Of each file's content. A file may move or be renamed."""
        return [{"size": self.file.size(), "checksum": self.file.checksum()}]

    def locate(self, row: int) -> str:
        return f"{self.label}, row {row:,}"


def check_width(label: str, width: int) -> None:
    if width > MAX_COLUMNS:
        raise UserError(
            f"{label} has {width:,} columns; the limit is {MAX_COLUMNS:,}. "
            "Give one row per rating, not one column per item."
        )


def show_rows(rows: Sequence[Sequence[str]]) -> str:
    """The start of a table, for the end of a message."""
    lines = (" | ".join(row)[:160] for row in rows[:4])
    shown = ("".join(letter if letter.isprintable() else "?" for letter in line) for line in lines)
    return "\nIt starts with:" + "".join(f"\n  {line}" for line in shown)
