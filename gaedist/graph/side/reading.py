"""Reading side data back. A file is fetched and mapped when it is first needed."""

import json
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa

from gaedist.graph.arrow_files import map_batch
from gaedist.graph.side.format import Features, Field, SideInfo, fits_file, info_file, part_file
from gaedist.storage import Place


class StoredSide:
    def __init__(self, folder: Place) -> None:
        self._folder = folder
        self._info, self._part = cache(self._read_info), cache(self._map)

    def features(self, node_set: str) -> Features | None:
        if (lists := self._part(node_set, "features")) is None:
            return None
        fields = tuple(self._info(node_set).fields)
        return _matrix(lists, fields[-1].last + 1, fields)

    def fits(self, node_set: str) -> dict[str, dict[str, Any]]:
        """By field, what its encoding learned. Graphs need not have stored that."""
        file = fits_file(self._folder, node_set)
        return json.loads(file.read_bytes()) if file.is_file() else {}

    def column_names(self, node_set: str) -> list[tuple[str, str | int]]:
        """For each column of ``features``, its field, and its term or else its place in the field."""
        fits = self.fits(node_set)
        return [
            (name, term)
            for name, _, first, last in self._info(node_set).fields
            for term in fits.get(name, {}).get("terms", range(last - first + 1))
        ]

    def links(self, node_set: str) -> Features | None:
        """A row holds the node's targets, with the links' weights."""
        lists = self._part(node_set, "links")
        return None if lists is None else _matrix(lists, len(lists), ())

    def has_titles(self, node_set: str) -> bool:
        return "titles" in self._info(node_set).parts

    def titles(self, node_set: str, rows: np.ndarray) -> pa.Array | None:
        """Null for a node without a title, and for the rows of unknown ids."""
        if (stored := self._part(node_set, "titles")) is None:
            return None
        return stored["title"].take(pa.array(rows, mask=rows >= len(stored))).cast(pa.string())

    def columns(self, node_set: str) -> pa.RecordBatch | None:
        """The cells of the features files as text, a row for each node."""
        return self._part(node_set, "columns")

    def summary(self) -> dict[str, Any]:
        summary: dict[str, Any] = {}
        for node_set in ("users", "items"):
            if (info := self._info(node_set)).counts:
                fields = {name: f"{kind} ({last - first + 1:,})" for name, kind, first, last in info.fields}
                facts = {**info.counts, "fields": fields, "left_out": info.left_out}
                summary[node_set] = {key: value for key, value in facts.items() if value != {}}
        return summary

    def _read_info(self, node_set: str) -> SideInfo:
        file = info_file(self._folder, node_set)
        return SideInfo.model_validate_json(file.read_bytes()) if file.is_file() else SideInfo()

    def _map(self, node_set: str, part: str) -> pa.RecordBatch | None:
        is_stored = part in self._info(node_set).parts
        return map_batch(part_file(self._folder, node_set, part)) if is_stored else None


def _matrix(lists: pa.RecordBatch, width: int, fields: tuple[Field, ...]) -> Features:
    columns, values = lists["column"], lists["value"]
    return Features(
        columns.offsets.to_numpy(), columns.values.to_numpy(), values.values.to_numpy(), width, fields
    )
