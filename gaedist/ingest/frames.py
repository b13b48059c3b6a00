"""Tables in memory are saved as Parquet, so that every later step reads files."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from typing import Any, Protocol, TypeAlias, TypeGuard

import pyarrow as pa
import pyarrow.parquet as pq

from gaedist.errors import UserError
from gaedist.storage import PathLike, Place


class Frame(Protocol):
    """A pandas, Polars or Arrow table, or any other that exports an Arrow stream."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


class Sparse(Protocol):
    """A SciPy matrix with a row for each user and a column for each item. Their numbers are the ids."""

    def tocoo(self) -> Any: ...


Data: TypeAlias = PathLike | Frame | Sparse | Sequence[PathLike | Frame | Sparse] | dict[str, Any]
"""A dict has the data of each domain."""


def parts_of(data: Data) -> Sequence[Any]:
    return data if isinstance(data, Sequence) and not isinstance(data, str | bytes) else [data]


def is_sparse(frame: object) -> TypeGuard[Sparse]:
    return hasattr(type(frame), "tocoo")


def save_frame(frame: Frame | Sparse, folder: Place) -> Place:
    """Equal frames give the same name and the same bytes."""
    kind = type(frame).__name__
    if not (hasattr(frame, "__arrow_c_stream__") or is_sparse(frame)):
        raise UserError(
            f"Cannot read a table from a {kind}. "
            "Pass a path, a pandas, Polars or Arrow table, or a SciPy sparse matrix."
        )
    sink = pa.BufferOutputStream()
    try:
        pq.write_table(_as_table(frame), sink, store_schema=False)
    except (pa.ArrowException, ValueError, TypeError, OverflowError) as error:
        raise UserError(
            f"The {kind} cannot be read as a table: {error}. Give each column one type and its own name."
        ) from None
    content = sink.getvalue()
    file = folder / f"table-{hashlib.sha256(content).hexdigest()[:16]}.parquet"
    with file.writing() as path:
        path.write_bytes(content)
    return file


def _as_table(frame: Frame | Sparse) -> pa.Table:
    if is_sparse(frame):
        cells = frame.tocoo()
        table = pa.table({"user": cells.row, "item": cells.col, "value": cells.data})
        return table.filter(cells.data != 0)  # a zero is absent, whether it is stored or not
    # A named pandas index may hold the ids, and Arrow drops one that is a plain range.
    has_named_index = any(getattr(getattr(frame, "index", None), "names", ()))
    table = pa.Table.from_pandas(frame, preserve_index=True) if has_named_index else pa.table(frame)
    # Metadata and chunks would change the bytes, and with them the checksum.
    schema = pa.schema((field.name, _storable(field.type)) for field in table.schema)
    return table.cast(schema).combine_chunks()


def _storable(kind: pa.DataType) -> pa.DataType:
    """Polars exports categories as string views, which the Parquet writer cannot take."""
    if pa.types.is_dictionary(kind) and kind.value_type == pa.string_view():
        return pa.dictionary(kind.index_type, pa.large_string())
    return kind
