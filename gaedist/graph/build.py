"""From users' rows to a stored graph, as a streaming shuffle: no process holds the whole edge list."""

from collections.abc import Sequence
from functools import partial
from itertools import chain, product

import numpy as np

from gaedist import progress
from gaedist.errors import UserError
from gaedist.graph.format import SLOTS, GraphInfo, NodeSet, RatingScale, Relation, Split, info_file
from gaedist.graph.numbering import SIDES, Numbering, Part
from gaedist.graph.partitioning import Built, Partitioning, balanced_bounds, default_partitions
from gaedist.graph.split import RandomSplit, SplitSettings
from gaedist.parallel.runner import Runner
from gaedist.storage import Place

MOST_NODES = 2**31 - 2**24  # rows are int32, and unknown ids need some too
EDGE_COLUMNS = {"rating": np.float32, "time": np.int64}


def build(
    parts: Sequence[Part],
    columns: Sequence[str],
    folder: Place,
    scratch: Place,
    runner: Runner,
    split: SplitSettings,
    partitions: int | None = None,
) -> None:
    """Write a graph into ``folder``, keeping the edge ``columns``. All workers must reach ``scratch``."""
    numbering = Numbering(folder, scratch)
    with progress.bar("Reading", sum(part.piece.size for part in parts), "bytes") as bar:
        chunks = list(chain.from_iterable(runner.map(partial(numbering.scan, bar), enumerate(parts))))
    rows = {each: sum(chunk.rows for chunk in chunks if chunk.split == each) for each in Split}
    if not rows[Split.TRAIN]:
        raise UserError("The training data has no rows.")

    with progress.bar("Numbering ids", len(SIDES) * SLOTS, "slots") as bar:
        numbered = runner.map(partial(numbering.number, chunks, bar), product(SIDES, range(SLOTS)))
    slots = {"users": numbered[:SLOTS], "items": numbered[SLOTS:]}
    node_sets = {
        side: NodeSet(
            slot_sizes=[slot.size for slot in slots[side]],
            integer_ids=all(chunk.integer_ids[side] for chunk in chunks if chunk.split != Split.TEST),
        )
        for side in SIDES
    }
    for side, nodes in node_sets.items():
        if nodes.count > MOST_NODES:
            raise UserError(f"The data has {nodes.count:,} {side}, and a graph holds at most {MOST_NODES:,}.")

    bounds = balanced_bounds(slots["users"], partitions or default_partitions(rows[Split.TRAIN]))
    random_split = None if rows[Split.VALID] else RandomSplit.of(split, rows[Split.TRAIN])
    kinds: dict[str, type] = {name: EDGE_COLUMNS[name] for name in columns}
    partitioning = Partitioning(numbering, chunks, node_sets, bounds, kinds, random_split)
    with progress.bar("Partitioning", sum(rows.values()), "edges") as bar:
        runner.map(partial(partitioning.route, bar), range(len(chunks)))
    for chunk in chunks:  # makes room for the partitions
        numbering.edges_file(chunk.name).delete()
    with progress.bar("Sorting", sum(rows.values()), "edges") as bar:
        built = runner.map(partial(partitioning.build, bar), range(len(bounds) - 1))

    relation = _relation(bounds, built)
    if sum(relation.edges) == relation.valid_edges:
        raise UserError(
            "Every training pair is held out for validation or testing, so none is left to learn from."
        )
    skipped = {
        "empty_rows": sum(chunk.empty_rows for chunk in chunks),
        "repeated_pairs": sum(each.repeated for each in built),
        "pairs_also_held_out": sum(each.also_held_out for each in built),
    }
    info = GraphInfo(node_sets=node_sets, relations={"ratings": relation}, skipped=skipped)
    info_file(folder).write_bytes(info.model_dump_json().encode())


def _relation(bounds: list[int], built: Sequence[Built]) -> Relation:
    scale = None
    if rated := [each for each in built if each.ratings]:
        means, variances, lowest, highest = np.array([each.ratings for each in rated]).T
        weights = [each.edges - each.valid_edges for each in rated]
        mean = np.average(means, weights=weights)
        deviation = np.average(variances + (means - mean) ** 2, weights=weights) ** 0.5
        scale = RatingScale(mean=mean, deviation=deviation, lowest=lowest.min(), highest=highest.max())
    return Relation(
        source="users",
        target="items",
        bounds=bounds,
        edges=[each.edges for each in built],
        valid_edges=sum(each.valid_edges for each in built),
        valid_sources=sum(each.valid_users for each in built),
        ratings=scale,
        rating_sum=sum(each.rating_sum for each in built),
    )
