"""From users' rows to a stored graph, as a streaming shuffle: no process holds the whole edge list."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from gaedist import progress
from gaedist.errors import UserError
from gaedist.graph import side as side_data
from gaedist.graph.arrow_files import receive, write_batches
from gaedist.graph.core import find_core
from gaedist.graph.format import (
    SLOTS,
    GraphInfo,
    Links,
    NodeSet,
    RatingScale,
    Relation,
    Split,
    degrees_file,
    info_file,
    test_file,
)
from gaedist.graph.ids import IdMap
from gaedist.graph.numbering import SIDES, Chunk, Numbering, Part
from gaedist.graph.partitioning import Built, Partitioning
from gaedist.graph.routing import Routing, balanced_bounds, default_partitions
from gaedist.graph.split import Rules, SplitSettings
from gaedist.graph.tally import ItemTally
from gaedist.graph.timeline import time_rules
from gaedist.parallel.runner import Runner
from gaedist.storage import Place

MOST_NODES = 2**31 - 2**24  # rows are int32, and unknown ids need some too
SAMPLE_EDGES = 1_000_000  # decide the cuts in time and the typical weight
ALWAYS_REPORTED = ("empty_rows", "repeated_pairs", "pairs_also_held_out")


@dataclass(frozen=True)
class Recipe:
    """What a graph is built from."""

    parts: Sequence[Part]
    columns: Sequence[str]
    """The edge columns to keep: any of rating or weight, time, text and type."""
    integer_ids: dict[str, bool]
    """For ``user`` and ``item``, whether the files store numbers."""
    test_takes_ratings: bool
    """The test parts are bare pairs, and the test set is the training edges that they name."""
    side: side_data.SideSource
    split: SplitSettings
    partitions: int | None
    links: Links | None
    """If both ids of a row name one kind of node."""
    domains: list[str]


def build(recipe: Recipe, folder: Place, scratch: Place, runner: Runner) -> None:
    """Write a graph into ``folder``. All workers must reach ``scratch``."""
    numbering = Numbering(folder, scratch, recipe.columns, recipe.links)
    with progress.bar("Reading", sum(part.piece.size for part in recipe.parts), "bytes") as bar:
        scanned = runner.map(partial(numbering.scan, bar), enumerate(recipe.parts))
    chunks = [chunk for its_chunks, _ in scanned for chunk in its_chunks]
    skipped = sum((counts for _, counts in scanned), Counter[str]())
    read = _rows_by_split(chunks, [chunk.rows for chunk in chunks])
    if not read[Split.TRAIN]:
        reasons = ", ".join(f"{count:,} {reason.replace('_', ' ')}" for reason, count in skipped.items())
        raise UserError("The training data has no rows." + f" Left out: {reasons}." * bool(reasons))

    routing, routed = _shuffle(recipe, numbering, chunks, runner)
    ways, outside = (
        1 + (recipe.links == "undirected"),
        sum(read[each] - routed[each] for each in (Split.TRAIN, Split.VALID)),
    )
    skipped["rows_outside_the_core"] = outside // ways
    sampled = min(SAMPLE_EDGES / max(routed[Split.TRAIN], 1), 1)
    rules = _rules(recipe, routing, runner, routed, sampled)
    tally = ItemTally(scratch, routing.node_sets["items"].count)
    partitioning = Partitioning(routing, rules, tally, sampled, recipe.test_takes_ratings)
    with progress.bar("Sorting", sum(routed.values()), "edges") as bar:
        built = runner.map(partial(partitioning.build, bar), routing.partitions)

    counts = sum((each.counts for each in built), Counter[str]())
    skipped += Counter({reason: count // ways for reason, count in counts.items()})
    matched = skipped.pop("matched_test_rows", 0)
    if recipe.test_takes_ratings:
        skipped["test_pairs_not_in_training"] = read[Split.TEST] // ways - matched
    relation = _relation(recipe, partitioning, built)
    ids = {side: IdMap(folder, name, routing.node_sets[side]) for side, name in numbering.node_sets.items()}
    node_sets = {name: routing.node_sets[name] for name in numbering.node_sets.values()}
    if relation.test_edges:
        _write_test(partitioning, ids, test_file(folder))
    elif rules.test or recipe.test_takes_ratings:
        progress.say("None of the training pairs fell to the test, so there is no test set.")
    write_batches(
        degrees_file(folder, "items"), [pa.record_batch({"edges": tally.total(routing.partitions)})]
    )
    for name, nodes in node_sets.items():
        side_data.store(recipe.side, folder, name, ids[name], nodes.has_edges())
    _warn_of_blind_checks(relation, side_data.StoredSide(folder))
    reported = dict.fromkeys(ALWAYS_REPORTED, 0) | dict(sorted((+skipped).items()))
    info = GraphInfo(node_sets=node_sets, relations={"ratings": relation}, skipped=reported)
    info_file(folder).write_bytes(info.model_dump_json().encode())


def _shuffle(
    recipe: Recipe, numbering: Numbering, chunks: Sequence[Chunk], runner: Runner
) -> tuple[Routing, dict[Split, int]]:
    """Number the ids and send the rows to their partitions. Returns how many of each split arrived."""
    integer_ids, names = {}, list(dict.fromkeys(numbering.node_sets.values()))
    for name in names:
        numbering.describe(name, described := recipe.side.ids(name))
        are_numbers = all(
            recipe.integer_ids[role] for side, role in SIDES.items() if numbering.node_sets[side] == name
        )
        integer_ids[name] = are_numbers and (described.type == pa.int64() or not len(described))

    def number_and_route(is_again: bool) -> tuple[Routing, dict[Split, int]]:
        with progress.bar("Numbering ids", len(names) * SLOTS, "slots") as bar:
            numbered = runner.map(
                partial(numbering.number, chunks, is_again, bar), product(names, range(SLOTS))
            )
        slots = {"users": numbered[:SLOTS], "items": numbered[-SLOTS:]}
        node_sets = {
            side: NodeSet(
                slot_sizes=[slot.size for slot in slots[side]],
                only_described=[slot.only_described for slot in slots[side]],
                integer_ids=integer_ids[numbering.node_sets[side]],
            )
            for side in SIDES
        }
        for side, nodes in node_sets.items():
            if nodes.count > MOST_NODES:
                raise UserError(
                    f"The data has {nodes.count:,} {side}, and a graph holds at most {MOST_NODES:,}."
                )
        bounds = balanced_bounds(slots["users"], recipe.partitions or default_partitions(chunks))
        routing = Routing(numbering, chunks, node_sets, bounds)
        with progress.bar("Partitioning", sum(chunk.rows for chunk in chunks), "edges") as bar:
            return routing, _rows_by_split(
                chunks, runner.map(partial(routing.route, bar), range(len(chunks)))
            )

    routing, routed = number_and_route(is_again=False)
    if fewest_edges := recipe.split.fewest_edges:
        for side, is_kept in find_core(routing, runner, fewest_edges).items():
            numbering.keep_only(side, is_kept, routing.node_sets[side].slot_sizes)
        routing, routed = number_and_route(is_again=True)
    for chunk in chunks:  # makes room for the partitions
        numbering.edges_file(chunk.name).delete()
    return routing, routed


def _rows_by_split(chunks: Sequence[Chunk], rows: Sequence[int]) -> dict[Split, int]:
    return {
        split: sum(count for chunk, count in zip(chunks, rows, strict=True) if chunk.split == split)
        for split in Split
    }


def _rules(recipe: Recipe, routing: Routing, runner: Runner, rows: dict[Split, int], sampled: float) -> Rules:
    settings = recipe.split
    if any(chunk.split == Split.VALID for chunk in routing.chunks):
        settings = settings.model_copy(update={"valid_share": 0})
    is_log = "time" in recipe.columns and "rating" not in recipe.columns
    method = settings.method or ("time" if is_log else "random")
    if method == "time" and (settings.valid_share or settings.test_share):
        if rules := time_rules(routing, runner, settings, sampled):
            return rules
        method = "random"
    if method == "time":
        return Rules(method, None, None)
    users = routing.node_sets["users"]
    return Rules.drawn(
        method,
        settings,
        rows[Split.TRAIN],
        users.count - sum(users.only_described),
        recipe.links == "undirected",
    )


def _relation(recipe: Recipe, partitioning: Partitioning, built: Sequence[Built]) -> Relation:
    if all(each.edges == each.valid_edges for each in built):
        raise UserError(
            "Every training pair is held out for validation or testing, so none is left to learn from."
        )
    scale, has_ratings = None, "rating" in recipe.columns
    if rated := [each for each in built if each.ratings]:
        means, variances, lowest, highest = np.array([each.ratings for each in rated]).T
        sizes = [each.edges - each.valid_edges for each in rated]
        mean = np.average(means, weights=sizes)
        deviation = np.average(variances + (means - mean) ** 2, weights=sizes) ** 0.5
        scale = RatingScale(mean=mean, deviation=deviation, lowest=lowest.min(), highest=highest.max())
    weights, total = (
        np.sort(np.concatenate([each.weights for each in built])),
        sum(each.value_sum for each in built),
    )
    rules = partitioning.rules
    return Relation(
        source="items" if recipe.links else "users",
        target="items",
        bounds=partitioning.routing.bounds,
        edges=[each.edges for each in built],
        valid_edges=sum(each.valid_edges for each in built),
        valid_sources=sum(each.valid_users for each in built),
        ratings=scale,
        rating_sum=total if has_ratings else 0,
        valid_split=rules.valid_method,
        test_split=rules.method if rules.test else None,
        test_edges=sum(each.test_edges for each in built),
        typical_weight=None
        if has_ratings
        else float(weights[(len(weights) - 1) // 2])
        if len(weights)
        else 1,
        weight_sum=None if has_ratings else total,
        has_texts="text" in recipe.columns,
        links=recipe.links,
        domains=recipe.domains,
        types=partitioning.routing.types,
        type_sets=sorted({bits for each in built for bits in each.type_sets}),
    )


def _warn_of_blind_checks(relation: Relation, side: side_data.StoredSide) -> None:
    for name in SIDES:
        stored = relation.source if name == "users" else name
        if relation.valid_split == f"cold_{name}" and not (side.features(stored) or side.links(stored)):
            progress.say(
                f"The cold {name} have no features or links, so they cannot show when to stop training. "
                "Give side data, or set train.epochs."
            )


def _write_test(partitioning: Partitioning, ids: dict[str, IdMap], file: Place) -> None:
    """With their own ids, as a test file would give them."""
    schema = pa.schema([(role, ids[side].type) for side, role in SIDES.items()])
    if "rating" in partitioning.routing.numbering.columns:
        schema = schema.append(pa.field("rating", pa.float32()))
    with file.writing() as path, pq.ParquetWriter(path, schema) as writer:
        for rows in filter(
            len, map(receive, map(partitioning.test_mailbox, partitioning.routing.partitions))
        ):
            named = [ids[side].ids(rows[role].to_numpy().copy()) for side, role in SIDES.items()]
            writer.write_batch(pa.record_batch([*named, *rows.columns[2:]], schema=schema))
