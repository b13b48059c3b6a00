"""Parquet files."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.parquet as pq

from gaedist.errors import StorageError, UserError
from gaedist.ingest.table import PREVIEW_ROWS, Chunk, NoRowsError, Span, Table, check_width
from gaedist.storage import Place

SPAN_ROWS = 4_000_000
CHUNK_ROWS = 1 << 20


@dataclass(frozen=True)
class ParquetTable(Table):
    group_rows: tuple[int, ...]

    @classmethod
    def open(cls, file: Place, label: str) -> ParquetTable:
        with _reading(file, label) as parquet:
            names = tuple(parquet.schema_arrow.names)
            check_width(label, len(names))
            if not names or parquet.metadata.num_rows == 0:
                raise NoRowsError(label, "has no rows")
            head = next(parquet.iter_batches(PREVIEW_ROWS))
            groups = map(parquet.metadata.row_group, range(parquet.num_row_groups))
            preview = tuple(zip(*map(_as_text, head.columns), strict=True))
            return cls(file, label, names, preview, tuple(group.num_rows for group in groups))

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
        return [Span(round(self._rows_in(run) * bytes_per_row), tuple(run)) for run in runs]

    def chunks(self, span: Span, positions: Sequence[int]) -> Iterator[Chunk]:
        assert self.names is not None
        names = [self.names[position] for position in positions]
        first_row = 1 + self._rows_in(range(span.row_groups[0]))
        done, total = 0, self._rows_in(span.row_groups)
        with _reading(self.file, self.label) as parquet:
            for batch in parquet.iter_batches(CHUNK_ROWS, row_groups=span.row_groups, columns=names):
                columns = [batch.column(name) for name in names]
                yield Chunk(columns, first_row + done, span.size * (done + len(batch)) // total)
                done += len(batch)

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


def _as_text(column: pa.Array) -> list[str]:
    try:
        return [value or "" for value in column.cast(pa.string()).to_pylist()]
    except pa.ArrowException:  # lists, structs and raw bytes
        return [f"<{column.type}>"] * len(column)
