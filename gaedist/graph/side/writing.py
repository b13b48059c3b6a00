"""Storing side data, once the nodes have their rows."""

import json
from typing import Any, Protocol

import numpy as np
import pyarrow as pa

from gaedist.graph.arrow_files import write_batches
from gaedist.graph.ids import IdMap
from gaedist.graph.side.format import SideInfo, fits_file, info_file, part_file
from gaedist.storage import Place


class SideSource(Protocol):
    """Side files, as ``gaedist.ingest.side`` opens them."""

    def ids(self, node_set: str) -> pa.Array:
        """Distinct; int64 if each is a plain whole number, else text."""

    def aligned(self, node_set: str, nodes: IdMap, has_edges: np.ndarray) -> Any: ...


def store(side: SideSource, folder: Place, node_set: str, nodes: IdMap, has_edges: np.ndarray) -> None:
    """Write a node set's side data, if it has any.

    Args:
        has_edges: bool (nodes,): False for nodes that only ``side.ids`` brought. A file that names none
            of the others is refused.
    """
    aligned = side.aligned(node_set, nodes, has_edges)
    matrices = {"features": aligned.features, "links": aligned.links}
    parts = {part: _as_lists(matrix) for part, matrix in matrices.items() if matrix is not None}
    if aligned.titles is not None:
        parts["titles"] = {"title": aligned.titles}
    if aligned.columns:
        parts["columns"] = aligned.columns
    for part, columns in parts.items():
        write_batches(part_file(folder, node_set, part), [pa.record_batch(columns)])
    if aligned.fits:
        fits_file(folder, node_set).write_bytes(json.dumps(aligned.fits).encode())
    if aligned.counts:
        info = SideInfo(
            parts=list(parts), fields=aligned.fields, left_out=aligned.left_out, counts=aligned.counts
        )
        info_file(folder, node_set).write_bytes(info.model_dump_json().encode())


def _as_lists(matrix: Any) -> dict[str, pa.Array]:
    """From a SciPy CSR matrix with sorted columns."""
    offsets = matrix.indptr.astype(np.int64)
    return {
        "column": pa.LargeListArray.from_arrays(offsets, matrix.indices.astype(np.int32, copy=False)),
        "value": pa.LargeListArray.from_arrays(offsets, matrix.data.astype(np.float32, copy=False)),
    }
