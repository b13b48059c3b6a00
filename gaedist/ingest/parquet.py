"""Parquet files."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.parquet as pq

from gaedist.errors import StorageError, UserError
from gaedist.ingest.table import (
    PREVIEW_ROWS,
    Chunk,
    NoRowsError,
    Span,
    Table,
    check_size,
    numbered_from,
    preview_of,
)
from gaedist.storage import Place

SPAN_ROWS = 4_000_000
CHUNK_ROWS = 1 << 20


@dataclass(frozen=True)
class ParquetTable(Table):
    group_rows: tuple[int, ...]

    @classmethod
    def open(cls, file: Place, label: str) -> ParquetTable:
        with _reading(file, label) as parquet:
            names, types = tuple(parquet.schema_arrow.names), tuple(parquet.schema_arrow.types)
            check_size(label, len(names), parquet.metadata.num_rows)
            if not names or parquet.metadata.num_rows == 0:
                raise NoRowsError(label, "has no rows")
            preview = preview_of(next(parquet.iter_batches(PREVIEW_ROWS)).columns)
            groups = map(parquet.metadata.row_group, range(parquet.num_row_groups))
            return cls(file, label, names, preview, tuple(group.num_rows for group in groups), types=types)

    @property
    def format(self) -> str:
        return "Parquet"

    def spans(self) -> list[Span]:
        runs: list[list[int]] = []
        rows_in_run = SPAN_ROWS
        for group, rows in enumerate(self.group_rows):
            if rows == 0:
                continue
            if rows_in_run >= SPAN_ROWS:
                runs.append([])
                rows_in_run = 0
            runs[-1].append(group)
            rows_in_run += rows
        bytes_per_row = self.file.size() / sum(self.group_rows)
        return [Span(round(self._rows_in(run) * bytes_per_row), run[0], run[-1] + 1) for run in runs]

    def chunks(self, span: Span, positions: Sequence[int], skip_bad: bool = False) -> Iterator[Chunk]:
        assert self.names is not None
        names = [self.names[position] for position in positions]
        groups = range(span.start, span.stop)
        before, done, total = self._rows_in(range(span.start)), 0, self._rows_in(groups)
        with _reading(self.file, self.label) as parquet:
            for batch in parquet.iter_batches(CHUNK_ROWS, row_groups=groups, columns=names):
                columns = [batch.column(name) for name in names]
                locate = numbered_from(f"{self.label}, row", before + done + 1)
                done += len(batch)
                yield Chunk(columns, locate, span.size * done // total, {})

    def _rows_in(self, groups: Sequence[int]) -> int:
        return sum(self.group_rows[group] for group in groups)


@contextmanager
def _reading(file: Place, label: str) -> Iterator[pq.ParquetFile]:
    with file.open() as stream:
        try:
            # Buffered, so that a huge row group is not held in memory at once.
            yield pq.ParquetFile(
                stream, buffer_size=4 << 20, pre_buffer=False, page_checksum_verification=True
            )
        except StorageError:
            raise
        except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
            raise UserError(
                f"{label} cannot be read as Parquet: {str(error).strip()} "
                "If it is damaged or cut short, copy or export it again."
            ) from None
