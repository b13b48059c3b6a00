"""One JSON object on each line. Arrow parses what is regular, and Python the blocks that are not."""

from __future__ import annotations

import ast
import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from typing import Any

import pyarrow as pa
import pyarrow.json as arrow_json

from gaedist.errors import UserError
from gaedist.ingest.boundaries import count_lines
from gaedist.ingest.dialect import Dialect
from gaedist.ingest.encoding import Head
from gaedist.ingest.layouts import Layout
from gaedist.ingest.lines import Block, LineTable
from gaedist.ingest.table import Chunk, Span, among, check_size, preview_of, show_rows
from gaedist.ingest.values import as_column, as_text, in_one_piece

_JSON_START = re.compile(r"""(\s*(#|//|```).*\n)*\s*(\[\s*)?\{\s*(["'][^\n]*["']\s*:|\}|$)""")


def is_json(sample: str) -> bool:
    return _JSON_START.match(sample) is not None


@dataclass(frozen=True)
class JsonTable(LineTable):
    """Its columns are the keys in the file's head."""

    first_types: tuple[pa.DataType, ...]
    """Of the values in the head."""

    @classmethod
    def of(cls, head: Head, layout: Layout | None) -> JsonTable:
        lines = [line for line in head.text().encode().splitlines() if line.strip()]
        objects = [each for each in map(_object_in, lines) if each]
        if not objects or lines[0].lstrip().startswith(b"["):
            raise UserError(
                f"{head.label} does not have one whole JSON object on each line. Write it as JSON lines, "
                "as with jq -c '.[]' or pandas' lines=True."
                + show_rows([[line.decode()] for line in lines[:4]])
            )
        names = tuple(dict.fromkeys(key for each in objects for key in each))
        check_size(head.label, len(names), head.estimate_rows())
        columns = [_column([each.get(name) for each in objects]) for name in names]
        kinds = tuple(layout.columns.get(name, "ignored") for name in names) if layout else None
        stored = (head.compression, head.encoding, Dialect(","))
        types = tuple(column.type for column in columns)
        return cls(head.file, head.label, names, preview_of(columns), *stored, types, kinds=kinds)

    @property
    def _syntax(self) -> str:
        return "JSON lines"

    def _parse(
        self, blocks: Iterator[Block], span: Span, positions: Sequence[int], skip_bad: bool
    ) -> Iterator[Chunk]:
        assert self.names
        schema = pa.schema((self.names[at], self.first_types[at]) for at in positions)
        for block in blocks:
            yield self._regular(block, schema) or self._line_by_line(block, schema, skip_bad)

    def _regular(self, block: Block, schema: pa.Schema) -> Chunk | None:
        """None unless every line holds one object whose values have the types of the first ones."""
        read = arrow_json.ReadOptions(use_threads=False, block_size=len(block.data) + 1)
        parse = arrow_json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="ignore")
        if not block.data.startswith(b"{"):
            return None
        try:
            table = arrow_json.read_json(pa.BufferReader(block.data), read, parse)
            table.validate(full=True)  # the parser lets bytes through that are not UTF-8
        except pa.ArrowInvalid:
            return None
        columns = list(map(in_one_piece, table.columns))
        is_whole = len(table) == count_lines(block.data) + (block.data[-1] not in b"\r\n")
        # A row of nulls would pass for a blank line, but may be an object with other keys.
        if not is_whole or all(column.null_count for column in columns):
            return None
        return Chunk(columns, partial(self._locate_row, block), block.bytes_read, {})

    def _line_by_line(self, block: Block, schema: pa.Schema, skip_bad: bool) -> Chunk:
        objects, rows, skipped = [], [], Counter[str]()
        for row, line in enumerate(block.data.splitlines()):
            found = _object_in(line) if line.strip(b" \t\x1a") else {}
            if found is not None and found.keys() & set(self.names or ()):
                objects.append(found)
                rows.append(row)
            elif found == {} or skip_bad:
                skipped["empty_rows" if found == {} else "bad_rows"] += 1
            else:
                problem = (
                    "is not one JSON object" if found is None else "has none of the keys of the first lines"
                )
                raise self._bad_row(block, row, f"{problem}: {line[:80].decode(errors='replace')!r}.")
        columns = [_column([each.get(field.name) for each in objects], field.type) for field in schema]
        return Chunk(
            columns, among(pa.array(rows), partial(self._locate_row, block)), block.bytes_read, skipped
        )


def _object_in(line: bytes) -> dict[str, Any] | None:
    try:
        # Amazon's metadata of 2014 is written as Python's literals.
        found = ast.literal_eval(line.decode()) if line.startswith(b"{'") else json.loads(line)
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return None
    return {_scalar(str(key)): value for key, value in found.items()} if isinstance(found, dict) else None


def _column(cells: list[Any], known: pa.DataType | None = None) -> pa.Array:
    """If any cell is a list, all become flat lists."""
    if not (any(isinstance(cell, list) for cell in cells) or (known and pa.types.is_list(known))):
        return as_column([_scalar(cell) for cell in cells])
    lists = [None if cell is None else list(_leaves(cell)) for cell in cells]
    leaves = as_column([leaf for each in lists for leaf in each or ()])
    offsets = pa.array([0, *accumulate(len(each or ()) for each in lists)], pa.int32())
    return pa.ListArray.from_arrays(
        offsets, leaves, mask=pa.array([each is None for each in lists], pa.bool_())
    )


def _leaves(cell: Any) -> Iterator[Any]:
    if isinstance(cell, list):
        for inner in cell:
            yield from _leaves(inner)
    else:
        yield _scalar(cell)


def _scalar(cell: Any) -> Any:
    """JSON can spell half of a surrogate pair, which UTF-8 cannot."""
    return as_text(cell).encode(errors="backslashreplace").decode() if isinstance(cell, str | dict) else cell
