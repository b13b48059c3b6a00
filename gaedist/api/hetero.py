"""``to_hetero_data``. ``gaedist.ingest.hetero`` is the way back."""

from typing import Any

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor

from gaedist.api.training_data import graph_in
from gaedist.errors import UserError
from gaedist.graph import Graph, Split
from gaedist.graph.ids import IdMap
from gaedist.graph.side import Features
from gaedist.storage import PathLike

MOST_DENSE_NUMBERS = 10**9


def to_hetero_data(graph: PathLike, *, sparse: bool = False) -> Any:
    """A stored graph, or a run's, as PyG's ``HeteroData`` in memory. See ``docs/pyg.md``.

    Args:
        sparse: Give the features as sparse tensors.
    """
    from torch_geometric.data import HeteroData

    if not (found := graph_in(graph)):
        raise UserError(f"There is no stored graph or run at {graph}. Make one with 'gaedist prepare'.")
    stored, data = Graph(found.folder), HeteroData()
    test, test_ends = stored.test_rows(), []
    for name, id_map in (("user", stored.users), ("item", stored.items)):
        ids, rows = _with_test_ids(id_map, test[name] if test else pa.chunked_array([], id_map.type))
        test_ends.append(torch.from_numpy(rows))
        nodes = data[name]
        nodes.num_nodes = len(ids)
        nodes.node_id = torch.tensor(ids.to_numpy()) if ids.type == pa.int64() else ids.to_pylist()
        if features := stored.features(f"{name}s"):
            nodes.x, nodes.is_encoded = _as_tensor(features, len(ids), sparse), True
        if titles := stored.titles(f"{name}s", np.arange(len(ids))):
            nodes.title = titles.to_pylist()
        if links := stored.links(f"{name}s"):
            data[name, "links", name].edge_index, data[name, "links", name].edge_weight = _entries(links)
    edges = data["user", "rates", "item"]
    edges.update(_edges(stored))
    if "time" in edges:
        edges.time_unit = "us"
    if test:
        edges.edge_label_index = torch.stack(test_ends)
        if "rating" in test.column_names:
            edges.edge_label = torch.tensor(test["rating"].to_numpy())
    return data


def _with_test_ids(id_map: IdMap, tested: pa.ChunkedArray) -> tuple[pa.Array, np.ndarray]:
    """All ids, with those that stand only in the test at the end; and the test's rows."""
    rows, known = id_map.rows(tested), id_map.ids(np.arange(id_map.count))
    distinct, first = np.unique(rows, return_index=True)
    new = tested.take(first[distinct >= id_map.count]).combine_chunks()
    kind = known.type if new.type == known.type or not len(new) else pa.string()
    return pa.concat_arrays([known.cast(kind), new.cast(kind)]), rows


def _edges(graph: Graph) -> dict[str, Tensor]:
    parts = [graph.columns_in(each) for each in range(len(graph.relation.edges))]
    # A partition whose weights are all 1 stores none.
    columns = {
        name: torch.from_numpy(
            np.concatenate(
                [part[name] if name in part else np.ones_like(part["item"], np.float32) for part in parts]
            )
        )
        for name in {name for part in parts for name in part}
    }
    users = torch.repeat_interleave(torch.from_numpy(graph.degrees(np.arange(graph.users.count))))
    ends, is_valid = torch.stack([users, columns.pop("item")]), columns.pop("split") == Split.VALID
    return {"edge_index": ends, **columns, "train_mask": ~is_valid, "val_mask": is_valid}


def _entries(matrix: Features) -> tuple[Tensor, Tensor]:
    rows = torch.repeat_interleave(torch.from_numpy(np.diff(matrix.offsets)))
    return torch.stack([rows, torch.tensor(matrix.columns)]), torch.tensor(matrix.values)


def _as_tensor(features: Features, nodes: int, sparse: bool) -> Tensor:
    if not sparse and nodes * features.width > MOST_DENSE_NUMBERS:
        raise UserError(
            f"Dense features of {nodes:,} × {features.width:,} pass the limit of {MOST_DENSE_NUMBERS:,} "
            "numbers. Pass sparse=True."
        )
    shape = nodes, features.width
    matrix = torch.sparse_coo_tensor(*_entries(features), shape, is_coalesced=True, check_invariants=True)
    return matrix if sparse else matrix.to_dense()
