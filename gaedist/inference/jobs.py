"""What each worker does for ``evaluate``, ``predict``, ``recommend`` and ``export``."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import torch

from gaedist import progress
from gaedist.errors import UserError
from gaedist.graph import Graph
from gaedist.inference.evaluation import Evaluator, listing_task
from gaedist.inference.questions import Pairs
from gaedist.inference.scoring import Lister, predict
from gaedist.ingest import Source, read_rows, write_table
from gaedist.models import baselines
from gaedist.models.exports import Columns
from gaedist.parallel.group import Group
from gaedist.runs import Run
from gaedist.sampling import Bipartite, own_users, sweep
from gaedist.storage import Place

PAIRS_AT_ONCE = 4_000_000


class Answer(NamedTuple):
    table: pa.Table | None  # unless it was written to a file
    counts: dict[str, int]


def evaluate_file(run: Run, sources: Sequence[Source], group: Group) -> dict[str, Any]:
    graph, table = run.graph(), pa.Table.from_batches(read_rows(sources))
    heads = {task: run.head(task, graph, group) for task in run.model.tasks(graph)}
    evaluator = Evaluator(graph, group, {task: run.baseline(task, graph, group) for task in baselines(graph)})
    return evaluator.on_pairs(heads, Pairs(table, graph, group))


def predict_pairs(run: Run, sources: Sequence[Source], out: Place | None, group: Group) -> Answer:
    graph = run.graph()
    head = run.head(run.model.tasks(graph)[0], graph, group)
    counts = {"unknown_users": 0, "unknown_items": 0}

    def batches() -> Iterator[pa.RecordBatch]:
        for table in _in_tables(read_rows(sources)):
            pairs = Pairs(table, graph, group)
            counts.update({name: counts[name] + count for name, count in pairs.unknown.items()})
            scores = [torch.zeros(0, device=group.device)]
            with progress.bar("Predicting", len(pairs.positions), "pairs", shown=group.leads) as bar:
                for question in pairs.questions(hide=False):
                    scores.append(predict(head, question, graph.scale))
                    bar.advance(len(scores[-1]))
            in_order = scores[0].new_zeros(len(table))
            in_order[pairs.positions] = torch.cat(scores)
            predictions = pa.array(group.sum(in_order).cpu().numpy())
            if graph.side.has_titles("items"):
                table = table.append_column("title", graph.titles("items", graph.items.rows(table["item"])))
            yield from table.append_column("prediction", predictions).to_batches()

    return _deliver(batches(), out, group, counts)


def recommend_items(run: Run, users: pa.Array | None, length: int, out: Place | None, group: Group) -> Answer:
    """For the given ids, in their order, or else for all users."""
    graph = run.graph()
    head = run.head(listing_task(run.model.tasks(graph)), graph, group)
    lister = Lister(head, run.baseline("ranking", graph, group), min(length, graph.items.count), graph.scale)
    if users is None:
        counts = {"users": graph.users.count, "unknown_users": 0}
        lists = _lists(graph, group, lister, own_users(graph, group))
        return _deliver(
            (_with_ids(each, graph.users.ids(each["user"]), graph) for each in lists), out, group, counts
        )

    rows = graph.users.rows(pa.chunked_array([users]))
    parts = list(_lists(graph, group, lister, rows[graph.owns(group, rows)]))
    listed = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    by_row = np.argsort(rows)
    asked_at = by_row[np.searchsorted(rows, listed["user"], sorter=by_row)]
    order = np.argsort(asked_at, kind="stable")
    batch = _with_ids(listed, users.take(asked_at), graph).take(order)
    return _deliver(
        [batch], out, group, {"users": len(rows), "unknown_users": int((rows >= graph.users.count).sum())}
    )


def export_tables(run: Run, folder: Place, extension: str, group: Group) -> dict[str, Any]:
    """Write what the run's heads offer. Returns each table's file and rows, by name."""
    graph, written = run.graph(), {}
    edges = Bipartite(graph, group, uses_validation_edges=run.manifest["config"]["train"]["refit"])
    for task in run.model.tasks(graph):
        for name, parts in run.head(task, graph, group).exports(edges):
            file, batches = folder / f"{name}.{extension}", (_gathered(part, graph, group) for part in parts)
            written[name] = {"file": str(file), **_deliver(batches, file, group, {}).counts}
    if not written:
        raise UserError(
            f"A {run.model.name} model has nothing to export. mccf has: its component and attention weights."
        )
    return written


def _gathered(part: Columns, graph: Graph, group: Group) -> pa.RecordBatch:
    """All workers' rows with raw ids, on the first worker."""
    columns = {name: group.to_leader(column).cpu().numpy() for name, column in part.items()}
    ids = {"user": graph.users, "item": graph.items}
    return pa.record_batch(
        {name: ids[name].ids(column) if name in ids else column for name, column in columns.items()}
    )


def _lists(graph: Graph, group: Group, lister: Lister, users: np.ndarray) -> Iterator[dict[str, np.ndarray]]:
    """All workers' lists, as columns of rows, on the first worker."""
    with progress.bar("Recommending", len(users), "users", shown=group.leads) as bar:
        for _, rows in sweep(graph, group, users, extra=4 * lister.length):
            scores, items = lister(rows.edges)
            user, place = (items >= 0).nonzero(as_tuple=True)
            columns = {
                "user": rows.edges.sources[user],
                "rank": place.int() + 1,
                "item": items[user, place],
                "score": scores[user, place],
            }
            yield {name: group.to_leader(column).cpu().numpy() for name, column in columns.items()}
            bar.advance(len(items))


def _with_ids(columns: dict[str, np.ndarray], users: pa.Array, graph: Graph) -> pa.RecordBatch:
    named = {"user": users, "rank": columns["rank"], "item": graph.items.ids(columns["item"])}
    if graph.side.has_titles("items"):
        named["title"] = graph.titles("items", columns["item"])
    return pa.record_batch({**named, "score": columns["score"]})


def _in_tables(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
    """Large tables, because each one has its users encoded anew."""
    waiting: list[pa.RecordBatch] = []
    for batch in batches:
        if sum(map(len, waiting)) >= PAIRS_AT_ONCE:
            yield pa.Table.from_batches(waiting)
            waiting = []
        waiting.append(batch.select(["user", "item"]))
    yield pa.Table.from_batches(waiting)


def _deliver(
    batches: Iterable[pa.RecordBatch], out: Place | None, group: Group, counts: dict[str, int]
) -> Answer:
    if not group.leads:
        return Answer(None, {"rows": sum(map(len, batches))})  # only to stay in step
    if out is None:
        table = pa.Table.from_batches(batches)
        return Answer(table, {"rows": len(table), **counts})
    return Answer(None, {"rows": write_table(batches, out), **counts})
