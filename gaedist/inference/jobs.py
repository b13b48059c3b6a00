"""What each worker does for the commands that use a finished run."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from gaedist.errors import UserError
from gaedist.graph import Graph
from gaedist.graph.additions import NewItems, WithHistory, WithNewItems
from gaedist.inference.evaluation import Criteria, Evaluator
from gaedist.inference.orders import By
from gaedist.inference.questions import Pairs, Validation
from gaedist.inference.served import Listing, Served, item_columns
from gaedist.inference.vectors import vectors
from gaedist.ingest import Source, read_rows, write_table
from gaedist.models import baselines
from gaedist.models.exports import Columns
from gaedist.parallel.group import Group
from gaedist.runs import Run
from gaedist.sampling import Bipartite
from gaedist.storage import Place

PAIRS_AT_ONCE = 4_000_000


class Subject(NamedTuple):
    """A run, and what has come since."""

    run: Run
    history: pa.Table | None = None
    new_items: NewItems | None = None

    def graph(self) -> Graph:
        return WithNewItems(self.run.graph(), self.new_items) if self.new_items else self.run.graph()

    def open(self, group: Group) -> tuple[Served, Graph]:
        served = Served(self.run, self.graph(), group)
        return served, served.with_history(self.history)


class Answer(NamedTuple):
    table: pa.Table | None  # unless it was written to a file
    counts: dict[str, int]


def evaluate_runs(
    subjects: Sequence[Subject], sources: Sequence[Source], criteria: Criteria, group: Group
) -> list[dict[str, Any]]:
    """Without ``sources``, on the first run's test or else on its validation edges."""
    table = pa.Table.from_batches(read_rows(sources)) if sources else subjects[0].run.graph().test_rows()
    reports = []
    for subject in subjects:
        served, graph = subject.open(group)
        others = {task: subject.run.baseline(task, served.graph, group) for task in baselines(graph)}
        evaluator = Evaluator(graph, group, others, criteria)
        if table is None:
            reports.append(evaluator.on_validation(served.heads, Validation(graph, group)))
        else:
            reports.append(evaluator.on_pairs(served.heads, Pairs.held_out(table, graph, group)))
    return reports


def predict_pairs(subject: Subject, sources: Sequence[Source], out: Place | None, group: Group) -> Answer:
    (served, graph), counts = subject.open(group), {"unknown_users": 0, "unknown_items": 0}

    def batches() -> Iterator[pa.RecordBatch]:
        for pairs in _in_tables(read_rows(sources)):
            table, unknown = served.predictions(pairs, graph)
            counts.update({name: counts[name] + count for name, count in unknown.items()})
            yield from table.to_batches()

    return _deliver(batches(), out, group, counts)


def recommend_items(
    subject: Subject, users: pa.Array | bool, listing: Listing, out: Place | None, group: Group
) -> Answer:
    """For the given ids, in their order; for all users if True; and else for the history's."""
    served, graph = subject.open(group)
    if not isinstance(users, bool):
        batch, unknown = served.lists_of(users, listing, graph)
        return _deliver([batch], out, group, {"users": len(users), "unknown_users": unknown})
    rows = None
    if not users and isinstance(graph, WithHistory):
        rows = graph.users.rows(pa.chunked_array([graph.askers]))
    counts = {"users": graph.users.named if rows is None else len(rows), "unknown_users": 0}
    return _deliver(served.lists_of_all(listing, graph, rows), out, group, counts)


def similar_items(
    subject: Subject, items: pa.Array, listing: Listing, out: Place | None, group: Group
) -> Answer:
    return _deliver([subject.open(group)[0].similar(items, listing)], out, group, {})


def explain_score(
    subject: Subject, user: pa.Array, item: pa.Array, listing: Listing, out: Place | None, group: Group
) -> Answer:
    served, graph = subject.open(group)
    return _deliver([served.explanation(served.edges_of(user, graph), item, listing)], out, group, {})


def export_tables(
    subject: Subject, by: By | None, folder: Place, extension: str, group: Group
) -> dict[str, Any]:
    """Write the vectors, and what else the run's heads offer. Returns each table's file and rows, by name."""
    (served, graph), written = subject.open(group), {}
    order = served.lister(Listing(0, by)).order
    edges = Bipartite(graph, group, uses_validation_edges=subject.run.is_refitted)
    tables = vectors(order, served.popularity, graph, group) if order.is_product else []
    for name, parts in [*tables, *(each for head in served.heads.values() for each in head.exports(edges))]:
        batches = (_gathered(part, graph, group, extension == "parquet") for part in parts)
        file = folder / f"{name}.{extension}"
        written[name] = {"file": str(file), **_deliver(batches, file, group, {}).counts}
    if not written:
        raise UserError(
            f"A {subject.run.model.name} model has nothing to export: its scores are no inner products. "
            "Use 'gaedist recommend --all', or a model such as resgae."
        )
    return written


def _gathered(part: Columns, graph: Graph, group: Group, takes_lists: bool) -> pa.RecordBatch:
    """All workers' rows with raw ids, on the first worker."""
    ids, columns = {"user": graph.users, "node": graph.items}, dict[str, Any]()
    for name, own in part.items():
        column = group.to_leader(own).cpu().numpy()
        if name == "item":
            columns |= item_columns(graph, graph.items.ids(column))
        elif column.ndim == 1:
            columns[name] = ids[name].ids(column) if name in ids else column
        elif takes_lists:
            columns[name] = pa.FixedSizeListArray.from_arrays(column.ravel(), column.shape[1])
        else:
            columns |= {f"{name}_{at}": each for at, each in enumerate(np.ascontiguousarray(column.T))}
    return pa.record_batch(columns)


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
