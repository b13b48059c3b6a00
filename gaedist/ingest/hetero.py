"""PyG's ``HeteroData`` as tables in memory, which are then read like any others."""

import sys
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy
import torch

from gaedist.errors import UserError
from gaedist.ingest.columns import role_of
from gaedist.ingest.downloads import Download
from gaedist.ingest.side.files import Matrix, as_id_text

_VALUES = {
    "rating": "rating",
    "edge_label": "rating",
    "edge_attr": "rating",
    "weight": "count",
    "edge_weight": "count",
}
"""The role of each attribute; the first one that the edges have is read."""


def is_hetero_data(data: object) -> bool:
    """Whoever has one has imported PyG."""
    return (pyg := sys.modules.get("torch_geometric.data")) is not None and isinstance(data, pyg.HeteroData)


def tables_of(data: Any) -> Download:
    source, _, target = relation = _main_relation(data)
    roles = ("item", "user") if role_of(target) == "user" != role_of(source) else ("user", "item")
    kinds = dict(zip(roles, (source, target), strict=True))
    ids = {role: _ids(data, kind) for role, kind in kinds.items()}
    parts = _splits(data[relation], ids)
    for role, kind in kinds.items():
        nodes, links = data[kind], [data[each] for each in data.edge_types if each[0] == each[2] == kind]
        parts[f"{role}_graph"] = [_links(each, ids[role]) for each in links if each.edge_index.numel()]
        if "x" in nodes:
            parts[f"{role}_features"] = [_features(nodes, kind, ids[role])]
        if role == "item" and "title" in nodes:
            parts["item_titles"] = [
                pa.table({"item": ids[role], "title": _column(nodes, "title", len(ids[role]))})
            ]
    return Download(**parts)


def _main_relation(data: Any) -> tuple[str, str, str]:
    between = [each for each in data.edge_types if each[0] != each[2] and not each[1].startswith("rev_")]
    if len(between) != 1 or not all("edge_index" in each for each in data.edge_stores):
        raise UserError(
            "A HeteroData needs one edge type between two node types, and an edge_index for every type. "
            f"This one has {data.edge_types}. Choose with data.edge_type_subgraph([...])."
        )
    return between[0]


def _ids(data: Any, kind: str) -> pa.Array:
    if "node_id" in data[kind]:
        ids = _column(data[kind], "node_id", len(data[kind].node_id))
        if pc.count_distinct(ids).as_py() < len(ids):
            raise UserError(f"The values in node_id of '{kind}' must be distinct, and none may be missing.")
        return ids
    ends = (
        data[each][name][side]
        for each in data.edge_types
        for side in (0, -1)
        for name in ("edge_index", "edge_label_index")
        if each[side] == kind and name in data[each]
    )
    highest = max((int(each.max()) for each in ends if len(each)), default=0)
    nodes = data[kind].num_nodes if {"x", "num_nodes"} & set(data[kind].keys()) else highest + 1
    return pa.array(np.arange(nodes))


def _splits(edges: Any, ids: dict[str, pa.Array]) -> dict[str, Any]:
    rows, has_test_pairs = _pairs(edges.edge_index, ids), "edge_label_index" in edges
    names = [name for name in _VALUES if name in edges and not (name == "edge_label" and has_test_pairs)]
    for name in names[:1]:
        rows = rows.append_column(_VALUES[name], _column(edges, name, len(rows)))
    if "time" in edges:
        times = _column(edges, "time", len(rows))
        is_marked = edges.get("time_unit") == "us"  # otherwise the numbers' size tells
        rows = rows.append_column("time", times.cast(pa.timestamp("us")) if is_marked else times)

    def mask(name: str, otherwise: bool) -> np.ndarray:
        return (
            np.asarray(_column(edges, name, len(rows)), bool)
            if name in edges
            else np.full(len(rows), otherwise)
        )

    is_valid, is_test = mask("val_mask", False), mask("test_mask", False)
    tests = [rows.filter(is_test)]
    if has_test_pairs:
        tests.append(pairs := _pairs(edges.edge_label_index, ids))
        if "edge_label" in edges:
            labels = _column(edges, "edge_label", len(pairs))
            # Without ratings, a label of 0 marks a sampled negative.
            are_ratings = "rating" in rows.column_names
            tests[-1] = (
                pairs.append_column("rating", labels)
                if are_ratings
                else pairs.filter(np.asarray(labels) != 0)
            )
    return {
        "train": rows.filter(mask("train_mask", True) & ~is_valid & ~is_test),
        "valid": rows.filter(is_valid) or None,
        "test": [each for each in tests if len(each)],
    }


def _links(edges: Any, ids: pa.Array) -> pa.Table:
    links = _pairs(edges.edge_index, {"source": ids, "target": ids})
    return (
        links.append_column("weight", _column(edges, "edge_weight", len(links)))
        if "edge_weight" in edges
        else links
    )


def _features(nodes: Any, kind: str, ids: pa.Array) -> Matrix:
    x, label = torch.as_tensor(nodes.x).detach().cpu().float(), f"x of '{kind}'"
    if len(x) != len(ids):
        raise UserError(f"{label} has {len(x):,} rows, but there are {len(ids):,} nodes. Give each a row.")
    if x.layout == torch.strided:
        values = x.numpy()
    else:
        x = x.to_sparse_coo().coalesce()
        values = scipy.sparse.coo_array((x.values().numpy(), tuple(x.indices().numpy())), tuple(x.shape))
    return Matrix.of(None, label, values)._replace(
        ids=as_id_text(ids), is_encoded=bool(nodes.get("is_encoded"))
    )


def _pairs(index: torch.Tensor, ids: dict[str, pa.Array]) -> pa.Table:
    try:
        ends = zip(ids.items(), index.cpu().numpy(), strict=True)
        return pa.table({role: its_ids.take(rows) for (role, its_ids), rows in ends})
    except (pa.ArrowException, ValueError):
        raise UserError(
            "An edge_index of the HeteroData is not two rows of whole numbers, or names nodes that it does "
            "not have. Check it with data.validate()."
        ) from None


def _column(store: Any, name: str, count: int) -> pa.Array:
    values = store[name]
    values = values.detach().cpu().numpy() if isinstance(values, torch.Tensor) else np.asarray(values, object)
    if values.shape not in ((count,), (count, 1)):
        raise UserError(
            f"The HeteroData's {name} has the shape {values.shape}. Give it one value for each of its "
            f"{count:,} nodes or edges, or remove it."
        )
    try:
        return pa.array(values.ravel())
    except pa.ArrowException as error:
        raise UserError(f"The HeteroData's {name} cannot be read: {error}. Give it one type.") from None
