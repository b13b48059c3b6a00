"""Side graphs: links among users, or among items."""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import scipy

from gaedist.errors import UserError
from gaedist.ingest.columns import SOURCES, TARGETS, TIME_LIKE, is_number, simplify
from gaedist.ingest.side.cells import as_numbers, flat, without_missing
from gaedist.ingest.side.encoding import Sparse
from gaedist.ingest.side.files import TEXT, Matrix, as_id_text, as_text, is_present, read_columns
from gaedist.ingest.table import Table, show_rows
from gaedist.ingest.values import BadValueError

_WEIGHTS = ("weight", "value", "trust", "similarity", "score", "strength", "count")


class Links(NamedTuple):
    label: str
    sources: pa.Array  # text
    targets: pa.Array
    weights: np.ndarray  # float32, finite
    skipped: Counter[str]  # rows, by reason


def read_links(file: Table | Matrix, skip_bad: bool) -> Links:
    if isinstance(file, Table):
        return _of_table(file, skip_bad)
    if file.values.shape[0] != file.values.shape[1]:
        raise UserError(
            f"{file.label} has the shape {file.values.shape}. As a side graph, give a square matrix, or a "
            "table with the columns source and target."
        )
    entries = scipy.sparse.coo_array(file.values.astype(np.float32))
    if not np.isfinite(entries.data).all():
        raise UserError(f"{file.label} has weights that are NaN or infinite. Write 0 where there is no link.")
    return Links(
        file.label,
        pa.array(entries.row).cast(TEXT),
        pa.array(entries.col).cast(TEXT),
        entries.data,
        Counter(),
    )


def link_matrix(
    sources: np.ndarray, targets: np.ndarray, weights: np.ndarray, nodes: int
) -> tuple[Sparse, dict[str, int]]:
    """From rows, of which those from ``nodes`` up are unknown. A repeated link keeps its greatest weight."""
    is_known = (sources < nodes) & (targets < nodes)
    is_self = is_known & (sources == targets)
    is_zero = is_known & ~is_self & (weights == 0)
    is_kept = is_known & ~is_self & ~is_zero
    keys, weights = sources[is_kept] * nodes + targets[is_kept], weights[is_kept]
    order = np.argsort(keys)
    keys = keys[order]
    starts = np.flatnonzero(np.diff(keys, prepend=-1))
    rows, columns = np.divmod(keys[starts], nodes)
    entries = (
        np.maximum.reduceat(weights[order], starts),
        columns,
        np.searchsorted(rows, np.arange(nodes + 1)),
    )
    counts = {
        "links": len(starts),
        "links_with_unknown_ids": int((~is_known).sum()),
        "self_links": int(is_self.sum()),
        "links_of_weight_zero": int(is_zero.sum()),
        "repeated_links": len(keys) - len(starts),
    }
    return scipy.sparse.csr_array(entries, (nodes, nodes)), counts


def _of_table(table: Table, skip_bad: bool) -> Links:
    first = [simplify(cell).removesuffix("id") for cell in table.preview[0]]
    has_unseen_header = not table.names and bool({*first} & {*SOURCES, *TARGETS})
    names = first if has_unseen_header else [simplify(name).removesuffix("id") for name in table.names or ()]
    source, target, weight = _positions(table, names)
    others = [target] if weight is None else [target, weight]
    (sources, targets, *rest), skipped = read_columns(table, source, others, int(has_unseen_header), skip_bad)
    weights = _weights(table, sources, *rest) if rest else np.ones(len(sources), np.float32)
    if pa.types.is_nested(targets.type):  # each row lists its source's targets
        rows, targets = flat(targets)
    else:
        rows = np.flatnonzero(is_present(targets))
        skipped["rows_without_id"] += targets.null_count
        targets = targets.drop_null()
    try:
        return Links(table.label, sources.take(rows), as_id_text(targets), weights[rows], skipped)
    except BadValueError as bad:
        raise UserError(f"{table.label}: the target {str(targets[bad.index])[:60]!r} {bad.problem}") from None


def _positions(table: Table, names: list[str]) -> tuple[int, int, int | None]:
    """By their usual names, or else in the order source, target, weight."""
    source, target, weight = (
        next((at for at, name in enumerate(names) if name in usual), None)
        for usual in (SOURCES, TARGETS, _WEIGHTS)
    )
    filled = [at for at in range(table.width) if any(row[at] for row in table.preview)]
    is_index = [bool(table.names) and not simplify(name) for name in table.names or [""] * table.width]
    free = [at for at in filled if at not in (source, target, weight) and not is_index[at]]
    ends = [free.pop(0) if at is None and free else at for at in (source, target)]
    if ends[0] is None or ends[1] is None or (not names and len(free) > 2):
        raise UserError(
            f"{table.label} is not plainly a side graph. Give it the columns source, target and, if you "
            "like, weight." + show_rows([table.names, *table.preview] if table.names else table.preview)
        )
    if not names and free:
        cell = next(row[free[0]] for row in table.preview if row[free[0]])
        weight = free[0] if is_number(cell) and float(cell.replace(",", ".")) < TIME_LIKE else None
    return ends[0], ends[1], weight


def _weights(table: Table, sources: pa.Array, cells: pa.Array) -> np.ndarray:
    """A missing weight is 1."""
    cells = without_missing(as_text(cells) if pa.types.is_nested(cells.type) else cells)
    weights = as_numbers(cells)
    for row in np.flatnonzero(np.isnan(weights) & is_present(cells))[:1]:
        raise UserError(
            f"{table.label}: a link from {sources[row].as_py()!r} has the weight {str(cells[row])[:60]!r}, "
            "which is not a number. Mend or remove the row."
        )
    return np.nan_to_num(weights, nan=1)
