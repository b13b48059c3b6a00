"""Side data put in the order of a graph's rows."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Protocol
from unicodedata import normalize

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy

from gaedist import progress
from gaedist.errors import UserError
from gaedist.ingest.side.encoding import Encoder, Fit, Sparse, as_it_is
from gaedist.ingest.side.files import TEXT, as_text, check_entries, is_present
from gaedist.ingest.side.kinds import Field, field_of, with_blocks
from gaedist.ingest.side.links import Links, link_matrix
from gaedist.ingest.side.sheets import Column, Sheet
from gaedist.ingest.values import BadValueError

_SHOWN_FIELDS = 40


class Nodes(Protocol):
    """A node set's ids, as ``gaedist.graph`` numbers them."""

    @property
    def count(self) -> int: ...

    def rows(self, ids: pa.ChunkedArray) -> np.ndarray: ...

    def ids(self, rows: np.ndarray) -> pa.Array: ...


class Aligned:
    """A node set's side data. Each matrix and array has a row for every node."""

    def __init__(self, node_set: str, nodes: Nodes, has_edges: np.ndarray) -> None:
        self._node_set, self._nodes, self._has_edges = node_set, nodes, has_edges
        self.features: Sparse | None = None
        self.fields: list[tuple[str, str, int, int]] = []  # name, kind, first and last column
        self.fits: dict[str, Fit] = {}  # by field
        self.left_out: dict[str, str] = {}  # column: why
        self.columns: dict[str, pa.Array] = {}
        self.titles: pa.Array | None = None
        self.links: Sparse | None = None
        self.counts: Counter[str] = Counter()

    def add_features(self, sheets: Sequence[Sheet], vocabulary: int) -> None:
        parts, is_described = [], np.zeros(self._nodes.count, bool)
        for whole in sheets:
            sheet, rows = self._by_row(whole)
            nodes, owners, repeats = np.unique(rows, return_inverse=True, return_counts=True)
            is_described[nodes] = True
            self.counts["repeated_ids"] += int((repeats > 1).sum())
            self.counts["rows_with_unknown_ids"] += len(whole.ids) - len(rows)
            self.counts.update(whole.skipped)
            fields = [self._field(sheet, column) for column in sheet.columns]
            blocks = sorted(with_blocks(fields), key=lambda field: field.name)  # whatever the columns' order
            parts += [self._spread(part, nodes) for part in self._encode(sheet, blocks, owners, vocabulary)]
            check_entries(sheet.label, sum(part.nnz for part in parts))
            plain = {field.name for field in blocks if field.kind != "vector"}
            for column in sheet.columns:
                if column.name in plain:
                    self.columns[column.name] = self._cells(column, rows)
                if column.kind == "title":
                    self._add_titles(self._cells(column, rows))
        if parts:
            self.features = scipy.sparse.hstack(parts, "csr") if parts[1:] else parts[0]
        self.counts["with_features"] = int(is_described.sum())
        self.counts["without_features"] = int((~is_described).sum())
        self.counts["without_edges"] = int((~self._has_edges).sum())

    def add_titles(self, sheets: Sequence[Sheet]) -> None:
        for whole in sheets:
            sheet, rows = self._by_row(whole)
            texts = [column for column in sheet.columns if column.cells.type == TEXT]
            titles = [column for column in sheet.columns if column.kind == "title"] or texts[-1:]
            if not titles:
                raise UserError(f"{sheet.label} has no titles. Give it the columns id and title.")
            self._add_titles(self._cells(titles[0], rows))

    def add_links(self, files: Sequence[Links]) -> None:
        ends = [[self._matched(file.label, ids) for ids in (file.sources, file.targets)] for file in files]
        for file, rows in zip(files, ends, strict=True):
            self._check_match(file.label, file.sources, np.concatenate(rows), "")
            self.counts.update(file.skipped)
        sources, targets = map(np.concatenate, zip(*ends, strict=True))
        weights = np.concatenate([file.weights for file in files])
        self.links, counts = link_matrix(sources, targets, weights, self._nodes.count)
        self.counts.update(counts)

    def _rows(self, ids: pa.Array) -> np.ndarray:
        return self._nodes.rows(pa.chunked_array([ids])) if len(ids) else np.zeros(0, np.int64)

    def _matched(self, label: str, ids: pa.Array) -> np.ndarray:
        """The rows of a file's ids, unless one looks the same as a rated id that it is not."""
        rows = self._rows(ids)
        unrated = ids.filter(~np.append(self._has_edges, False)[np.minimum(rows, self._nodes.count)])
        texts = pc.unique(unrated).cast(TEXT)
        accented = texts.filter(pc.invert(pc.string_is_ascii(texts))).to_pylist()
        twins = [normalize(form, text) for form in ("NFC", "NFD") for text in accented]
        if self._are_rated(twin_rows := self._rows(pa.array(twins, TEXT))):
            twin = next(
                text for text, row in zip(twins, twin_rows[:, None], strict=True) if self._are_rated(row)
            )
            raise UserError(
                f"The id {twin[:40]!r} has its accents as separate characters in one of {label} and the "
                "ratings, and joined in the other. Save both in one Unicode form, such as NFC."
            )
        return rows

    def _by_row(self, sheet: Sheet) -> tuple[Sheet, np.ndarray]:
        """The sheet's rows that belong to a node, in the nodes' order, and those nodes."""
        rows = self._matched(sheet.label, sheet.ids)
        if sheet.id_name is None:
            self._check_match(sheet.label, sheet.ids, rows, " In a matrix, a row's number is its id.")
            self._check_counts_from_zero(sheet)
        else:
            fix = f" If {sheet.id_name!r} is not the id, name that: --set side.{self._node_set}.COLUMN=id"
            self._check_match(sheet.label, sheet.ids, rows, fix)
        order = np.argsort(rows)[: np.count_nonzero(rows < self._nodes.count)]
        columns = [
            each._replace(
                cells=each.cells.take(order) if isinstance(each.cells, pa.Array) else each.cells[order]
            )
            for each in sheet.columns
        ]
        return sheet._replace(ids=sheet.ids.take(order), columns=columns), rows[order]

    def _are_rated(self, rows: np.ndarray) -> bool:
        return bool(self._has_edges[rows[rows < self._nodes.count]].any())

    def _check_match(self, label: str, ids: pa.Array, rows: np.ndarray, fix: str) -> None:
        if not self._are_rated(rows):
            own = self._nodes.ids(np.flatnonzero(self._has_edges)[:3])
            raise UserError(
                f"No id in {label} is one of the data's {self._node_set}. Its ids are like {_some(ids)}, "
                f"and the data's like {_some(own)}.{fix}"
            )

    def _check_counts_from_zero(self, sheet: Sheet) -> None:
        """With ids from 1 to n and n rows, every node would get its neighbour's features."""
        size = len(sheet.ids)
        if sheet.ids[-1].as_py() != str(size - 1):
            return
        has = [self._are_rated(self._rows(pa.array([str(each)], TEXT))) for each in (0, size, size + 1)]
        if has == [False, True, False]:
            raise UserError(
                f"{sheet.label} has rows for the ids 0 to {size - 1:,}, but the data's {self._node_set} "
                f"seem to count from 1 to {size:,}. Put a row of zeros first."
            )

    def _field(self, sheet: Sheet, column: Column) -> Field:
        try:
            return field_of(column, sheet.ids)
        except BadValueError as bad:
            raise UserError(
                f"{sheet.label}: the {column.name} {str(column.cells[bad.index])[:60]!r} of the id "
                f"{sheet.ids[bad.index].as_py()!r} {bad.problem} Mend the column (dates are safest as "
                f"2024-01-31), or leave it out: --set 'side.{self._node_set}.{column.name}=ignored'"
            ) from None

    def _encode(
        self, sheet: Sheet, fields: Sequence[Field], owners: np.ndarray, vocabulary: int
    ) -> list[Sparse]:
        encode, parts, said = as_it_is if sheet.is_encoded else Encoder(owners, vocabulary), [], []
        for field in fields:
            self.counts["unreadable_cells"] += field.unreadable
            fit: Fit = {"members": field.members}
            if field.kind != "ignored" and (part := encode(field, fit)).nnz:
                self.fits[field.name] = fit
                first = self.fields[-1][-1] + 1 if self.fields else 0
                self.fields.append((field.name, field.kind, first, first + part.shape[1] - 1))
                parts.append(part)
                width = f" ({part.shape[1]:,})" if part.shape[1] > 1 else ""
                unreadable = f" ({field.unreadable:,} cells are not)" if field.unreadable else ""
                said.append(f"{field.name} = {field.kind}{width}{unreadable}")
            else:
                why = (
                    field.values if field.kind == "ignored" else "its values are all the same, or all differ"
                )
                self.left_out[field.name] = why
                said.append(f"{field.name} is left out: {why}")
        more = [f"and {len(said) - _SHOWN_FIELDS:,} more"] * (len(said) > _SHOWN_FIELDS)
        ids = f"id = {sheet.id_name or 'the number of the row'}"
        text = f"Features of {self._node_set} in {sheet.label}: " + "; ".join(
            [ids, *said[:_SHOWN_FIELDS], *more]
        )
        progress.say("".join(letter if letter.isprintable() else "?" for letter in text))
        return parts

    def _spread(self, matrix: Sparse, rows: np.ndarray) -> Sparse:
        """With empty rows for the other nodes."""
        offsets = np.zeros(self._nodes.count + 1, matrix.indptr.dtype)
        offsets[rows + 1] = matrix.indptr[1:]
        entries = matrix.data, matrix.indices, np.maximum.accumulate(offsets)
        return scipy.sparse.csr_array(entries, (self._nodes.count, matrix.shape[1]))

    def _cells(self, column: Column, rows: np.ndarray) -> pa.Array:
        """As text. Of a repeated id's cells the first in sorted order, whatever the order of the rows."""
        text = as_text(column.cells)
        chosen = np.flatnonzero(np.diff(rows, prepend=-1))
        places = np.full(self._nodes.count, -1)
        places[rows[chosen]] = chosen
        if len(chosen) < len(rows):
            order = [("row", "ascending"), ("text", "ascending")]
            text = text.take(pc.sort_indices(pa.table({"row": rows, "text": text}), order))
        return text.take(pa.array(places, mask=places < 0))

    def _add_titles(self, titles: pa.Array) -> None:
        self.titles = titles if self.titles is None else pc.coalesce(self.titles, titles)
        self.counts["titles"] = int(is_present(self.titles).sum())


def _some(ids: pa.Array) -> str:
    return ", ".join(repr(str(each)[:40]) for each in ids[:3].to_pylist()) or "nothing"
