"""Side files that come after training: the features of new items, and lists of items."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any
from unicodedata import normalize

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy

from gaedist.errors import UserError
from gaedist.ingest.columns import role_of, simplify
from gaedist.ingest.discovery import open_tables
from gaedist.ingest.side.alignment import Nodes
from gaedist.ingest.side.encoding import Encoder, Fit, Sparse, as_it_is
from gaedist.ingest.side.files import TEXT, as_text, open_files, read_columns
from gaedist.ingest.side.kinds import Field, block_of, field_of
from gaedist.ingest.side.sheets import Sheet, read_sheets
from gaedist.ingest.values import BadValueError
from gaedist.storage import Place

StoredField = tuple[str, Any, int, int]  # name, kind, first and last column


def read_ids(data: Any, scratch: Place, known: Nodes) -> pa.Array:
    """The item ids in a table, a column or a row. A header is among them, in case it is the first id."""
    parts = []
    for table in open_tables(data, scratch, may_be_list=True):
        if users := [name for name in table.names or () if role_of(name) == "user" and table.width > 1]:
            raise UserError(
                f"{table.label} has the column {users[0]!r}, but this list is for all users. Remove it."
            )
        if table.width == 1:
            (lines,), _ = read_columns(table, 0, [], 0, False)
            if table.types is None:  # a few lines of a text file may have remarks
                is_id = known.rows(pa.chunked_array([lines])) < known.count
                lines = pc.if_else(is_id, lines, pc.replace_substring_regex(lines, r"\s*[,;|].*", ""))
            parts += [lines, pa.array(table.names or [], TEXT)]
        elif len(table.preview) == 1 and not table.names:
            parts.append(pa.array(table.preview[0], TEXT))
        else:
            parts += [sheet.ids for sheet in read_sheets([table], "items", {}, False)]
    ids = pc.unique(pa.concat_arrays(parts))
    accented = ids.filter(pc.invert(pc.string_is_ascii(ids))).to_pylist()
    return pa.concat_arrays(
        [ids, pa.array([normalize(form, each) for each in accented for form in ("NFC", "NFD")], TEXT)]
    )


def encode_later(
    data: Any, scratch: Place, fields: Sequence[StoredField], fits: Mapping[str, Fit]
) -> tuple[pa.Array, Sparse, pa.Array]:
    """The distinct ids in features files, their rows in the columns of stored ``fields``, and any titles."""
    sheets = read_sheets(list(open_files(data, scratch)), "items", {}, False)
    ids = pc.unique(pa.chunked_array([sheet.ids for sheet in sheets], TEXT))
    parts = {name: scipy.sparse.csr_array((len(ids), last - first + 1)) for name, _, first, last in fields}
    titles = pa.nulls(len(ids), TEXT)
    for sheet in sheets:
        rows = pc.index_in(sheet.ids, ids).to_numpy()
        order = np.argsort(rows, kind="stable")
        nodes, owners = np.unique(rows[order], return_inverse=True)
        to_all = scipy.sparse.eye_array(len(ids), format="csr")[:, nodes]
        found = list(_fields_in(sheet, order, fields, fits))
        for field in found:
            fit = dict(fits[field.name])
            parts[field.name] = to_all @ (as_it_is if "is_encoded" in fit else Encoder(owners, 0))(field, fit)
        if not found:
            raise UserError(
                f"{sheet.label} has none of the features that the run was trained with: "
                f"{', '.join(list(parts)[:10])}. Give its columns those names."
            )
        for column in sheet.columns:
            if column.kind == "title":
                titles = pc.coalesce(titles, as_text(column.cells).take(pc.index_in(ids, sheet.ids)))
    matrix = scipy.sparse.hstack(list(parts.values()), "csr", np.float32)
    matrix.sort_indices()
    return ids, matrix, titles


def _fields_in(
    sheet: Sheet, order: np.ndarray, fields: Sequence[StoredField], fits: Mapping[str, Fit]
) -> Iterator[Field]:
    """Those that the sheet has, read as their stored kind: a few rows would not show it."""
    columns = {simplify(column.name): column for column in sheet.columns}

    def read(name: str, kind: Any) -> Field:
        cells = columns[simplify(name)].cells
        cells = cells.take(order) if isinstance(cells, pa.Array) else cells[order]
        try:
            field = field_of(columns[simplify(name)]._replace(cells=cells, kind=kind), sheet.ids.take(order))
        except BadValueError as bad:
            raise UserError(
                f"{sheet.label}: the {name} {str(cells[bad.index])[:60]!r} {bad.problem}"
            ) from None
        if field.unreadable:
            raise UserError(
                f"{sheet.label}: {field.unreadable:,} cells of {name!r} are no {kind}. Mend them."
            )
        is_empty = field.kind == "ignored" and kind == "number"
        return Field(name, kind, np.full(len(order), np.nan)) if is_empty else field._replace(name=name)

    for name, kind, first, last in fields:
        members = fits[name]["members"]
        if all(simplify(each) in columns for each in members or [name]):
            field = block_of([read(each, "number") for each in members]) if members else read(name, kind)
            if field.kind == "vector" and field.values.shape[1] != last - first + 1:
                raise UserError(
                    f"The vectors {name!r} in {sheet.label} have {field.values.shape[1]:,} numbers, "
                    f"but the run was trained with {last - first + 1:,}."
                )
            if field.kind != "ignored":
                yield field
