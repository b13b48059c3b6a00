"""Side files held in memory: tables as ids with named columns, and matrices whose rows are the ids."""

from __future__ import annotations

import hashlib
import json
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy

from gaedist.errors import UserError
from gaedist.ingest.columns import holds_whole_floats
from gaedist.ingest.discovery import open_tables
from gaedist.ingest.frames import is_sparse, parts_of
from gaedist.ingest.table import Table
from gaedist.ingest.values import BadValueError, as_ids, tidy, without_point_zero
from gaedist.storage import Place, place

TEXT = pa.large_string()
MOST_ROWS = 500_000_000
MOST_BYTES = 16 << 30
MOST_ENTRIES = 1_000_000_000


class Matrix(NamedTuple):
    """A ``.npy`` file, or a NumPy or SciPy matrix."""

    file: Place | None
    label: str
    values: Any  # (rows, columns)
    ids: pa.Array | None = None  # distinct texts; by default a row's number is its id
    is_encoded: bool = False  # whether it is stored as it is

    @classmethod
    def of(cls, file: Place | None, label: str, values: Any) -> Matrix:
        if values.dtype.kind not in "biuf" or values.ndim not in (1, 2, 3) or 0 in values.shape:
            raise UserError(
                f"{label} holds {values.dtype} in the shape {values.shape}. Give numbers, a row for each id."
            )
        check_entries(label, values.size)
        values = values.reshape(values.shape[0], -1)
        return cls(file, label, scipy.sparse.csr_array(values) if is_sparse(values) else np.asarray(values))

    @property
    def files(self) -> list[Place]:
        return [self.file] if self.file else []

    def identity(self) -> list[dict[str, object]]:
        if self.file:
            return [{"size": self.file.size(), "checksum": self.file.checksum()}]
        values, digest = self.values, hashlib.sha256()
        if self.ids is not None:
            digest.update(json.dumps([self.is_encoded, self.ids.to_pylist()]).encode())
        is_dense = isinstance(values, np.ndarray)
        for array in [values] if is_dense else [values.indptr, values.indices, values.data]:
            digest.update(np.ascontiguousarray(array).data)
        return [{"shape": [*values.shape, str(values.dtype)], "checksum": digest.hexdigest()}]


def open_files(data: Any, scratch: Place) -> Iterator[Table | Matrix]:
    if data is None:
        return
    for part in parts_of(data):
        if isinstance(part, Matrix):
            yield part
            continue
        if isinstance(part, str | os.PathLike | Place):
            if place(part).name.lower().endswith(".npy"):
                yield _open_npy(place(part))
                continue
        elif isinstance(part, np.ndarray) or is_sparse(part):
            yield Matrix.of(None, f"the {type(part).__name__}", part)
            continue
        yield from open_tables(part, scratch)


def check_entries(label: str, entries: int) -> None:
    if entries > MOST_ENTRIES:
        raise UserError(
            f"{label} gives {entries:,} numbers; the limit is {MOST_ENTRIES:,}. Use fewer or shorter vectors."
        )


def read_columns(
    table: Table, id_position: int, positions: Sequence[int], header_rows: int, skip_bad: bool
) -> tuple[list[pa.Array], Counter[str]]:
    """The ids as text, then the other columns; and the rows that were left out, by reason.

    Args:
        header_rows: How many of the first rows that are not blank are no data.
    """
    wanted = [id_position, *positions]
    parts: list[list[pa.Array]] = [[] for _ in wanted]
    are_floats = [holds_whole_floats(table, position) for position in wanted]
    rows = size = 0
    skipped: Counter[str] = Counter()
    for chunk in table.read(wanted, skip_bad):
        skipped.update({why: count for why, count in chunk.skipped.items() if why != "empty_rows"})
        rows, size = rows + len(chunk.columns[0]), size + sum(column.nbytes for column in chunk.columns)
        if rows > MOST_ROWS or size > MOST_BYTES:
            raise UserError(
                f"{table.label} has more than {MOST_ROWS:,} rows or {MOST_BYTES >> 30} GiB of cells, the "
                "limits for a side file. Leave out rows or columns."
            )
        for index, column in enumerate(chunk.columns):
            try:
                cells = without_point_zero(tidy(column)) if are_floats[index] else tidy(column)
                parts[index].append(_plain(cells) if index else as_id_text(cells))
            except BadValueError as bad:
                where = f"{chunk.locate(bad.index)}: column {wanted[index] + 1}"
                raise UserError(f"{where} {bad.problem}") from None
    columns = [joined(part or [pa.array([], TEXT)]) for part in parts]
    is_kept = is_present(columns[0])
    if is_kept.all() and not header_rows:
        return columns, skipped
    is_filled = np.any([is_present(column) for column in columns], axis=0)
    header = np.flatnonzero(is_filled)[:header_rows]
    is_kept[header] = is_filled[header] = False
    skipped["rows_without_id"] = int((is_filled & ~is_kept).sum())
    return [column.filter(is_kept) for column in columns], skipped


def joined(parts: Sequence[pa.Array]) -> pa.Array:
    """One array; of text, if the parts differ in type."""
    filled = [part for part in parts if part.null_count < len(part)] or parts
    if len({part.type for part in filled}) > 1:
        return pa.concat_arrays([as_text(part) for part in parts])
    kind = filled[0].type
    return pa.concat_arrays([part if part.type == kind else pa.nulls(len(part), kind) for part in parts])


def as_text(cells: pa.Array) -> pa.Array:
    """Lists and records become JSON, as they would be in a CSV file."""
    if not pa.types.is_nested(cells.type):
        return cells.cast(TEXT)
    texts = (json.dumps(cell, ensure_ascii=False, default=str) for cell in cells.to_pylist())
    return pa.array([None if text == "null" else text for text in texts], TEXT)


def as_id_text(cells: pa.Array) -> pa.Array:
    if cells.type == TEXT:
        return cells
    return as_ids(_plain(cells) if pa.types.is_floating(cells.type) else cells).cast(TEXT)


def is_present(cells: pa.Array) -> np.ndarray:
    return cells.is_valid().to_numpy(zero_copy_only=False)


def _open_npy(file: Place) -> Matrix:
    if not file.is_file():
        raise UserError(f"{file} does not exist. Check the path.")
    try:
        values = np.lib.format.open_memmap(file.fetch(), mode="r")  # refuses pickled objects
    except (ValueError, EOFError, PermissionError) as error:
        raise UserError(f"{file} cannot be read as an array of numbers: {error}. Save it again.") from None
    return Matrix.of(file, str(file), values)


def _plain(cells: pa.Array) -> pa.Array:
    """Numbers, text, or lists of either."""
    kind = cells.type
    if pa.types.is_floating(kind):
        cells = cells.cast(pa.float32()) if pa.types.is_float16(kind) else cells
        return pc.if_else(pc.is_finite(cells), cells, None)
    if pa.types.is_integer(kind):
        return cells
    if pa.types.is_duration(kind):
        return cells.cast(pa.int64())
    if hasattr(kind, "value_type") and not pa.types.is_nested(kind.value_type):
        lists = cells.cast(pa.large_list(kind.value_type))
        return pa.LargeListArray.from_arrays(lists.offsets, _plain(tidy(lists.values)), mask=lists.is_null())
    return as_text(cells)
