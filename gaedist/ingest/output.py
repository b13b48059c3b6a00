"""Results as Parquet, CSV or TSV."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import chain
from pathlib import Path

import pyarrow as pa
import pyarrow.csv as arrow_csv
import pyarrow.parquet as pq

from gaedist.errors import UserError
from gaedist.ingest.formulas import escape
from gaedist.ingest.values import is_text
from gaedist.storage import LocalPlace, Place

_SEPARATORS = {".csv": ",", ".tsv": "\t"}


def check_output(out: Place) -> None:
    """Refuse, before any work is done, a place that ``write_table`` cannot write."""
    if out.children() or (isinstance(out, LocalPlace) and out.path.is_dir()):
        raise UserError(f"{out} is a folder. Name a file, such as {out / 'results.parquet'}.")
    if _extension(out) not in (".parquet", *_SEPARATORS):
        raise UserError(f"The name of {out} does not give a format. End it with .parquet, .csv or .tsv.")


def write_table(batches: Iterable[pa.RecordBatch], out: Place) -> int:
    """Stream one batch or more to a file that appears only once it is whole, and count the rows."""
    check_output(out)
    separator = _SEPARATORS.get(_extension(out))
    rows, rest = 0, iter(batches)
    first = next(rest)
    with out.writing() as path, _writer(path, first.schema, separator) as writer:
        for batch in chain([first], rest):
            writer.write_batch(_without_formulas(batch) if separator else batch)
            rows += len(batch)
    return rows


def _extension(out: Place) -> str:
    return Path(out.name).suffix.lower()


def _writer(path: Path, schema: pa.Schema, separator: str | None) -> pq.ParquetWriter | arrow_csv.CSVWriter:
    if separator is None:
        # Vectors neither repeat nor shrink, and to try takes most of their writing time.
        others = [field.name for field in schema if not pa.types.is_fixed_size_list(field.type)]
        return pq.ParquetWriter(
            str(path), schema, use_dictionary=others, compression=dict.fromkeys(others, "snappy")
        )
    written = _without_formulas(pa.RecordBatch.from_pylist([], schema)).schema
    return arrow_csv.CSVWriter(str(path), written, write_options=arrow_csv.WriteOptions(delimiter=separator))


def _without_formulas(batch: pa.RecordBatch) -> pa.RecordBatch:
    def harmless(column: pa.Array) -> pa.Array:
        if pa.types.is_dictionary(column.type):
            column = column.dictionary_decode()
        return escape(column.cast(pa.string())) if is_text(column.type) else column

    return pa.record_batch([harmless(column) for column in batch.columns], names=batch.schema.names)
