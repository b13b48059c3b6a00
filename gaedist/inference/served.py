"""A run's heads on a worker, and the answers that they give, with raw ids."""

from collections.abc import Iterable, Iterator
from functools import cache, cached_property, partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor

from gaedist import progress
from gaedist.config import suggest
from gaedist.errors import UserError
from gaedist.graph import Graph
from gaedist.graph.additions import WithHistory
from gaedist.inference.evaluation import listing_task, predict
from gaedist.inference.explanations import contributions
from gaedist.inference.lists import Lister
from gaedist.inference.orders import Alike, By, Heads, Order, order_by, orders_of
from gaedist.inference.questions import Pairs
from gaedist.ingest.domains import unqualified
from gaedist.models import Head, Task
from gaedist.ops import Edges
from gaedist.parallel.group import Group
from gaedist.runs import Run
from gaedist.sampling import own_users, sweep

Columns = dict[str, np.ndarray]
UNKNOWN_HISTORY = "The run knows none of the history's items. Check their ids."


class Listing(NamedTuple):
    """What lists are wanted. ``allow`` and ``deny`` are item ids."""

    length: int
    by: By | None = None
    allow: pa.Array | None = None
    deny: pa.Array | None = None
    include_seen: bool = False
    domain: str | None = None


class Served:
    """All workers must call the same methods together. Results are whole on the first."""

    def __init__(self, run: Run, graph: Graph, group: Group) -> None:
        self.run, self.graph, self.group = run, graph, group
        self._tasks = run.model.tasks(self.graph)
        self._head = cache(partial(run.head, graph=self.graph, group=group))
        self._listers: dict[By, Lister] = {}

    @cached_property
    def heads(self) -> Heads:
        return {task: self._head(task) for task in self._tasks}

    @cached_property
    def popularity(self) -> Head:
        return self.run.baseline("ranking", self.graph, self.group)

    def with_history(self, history: pa.Table | None) -> Graph:
        if history is None:
            return self.graph
        self.need_history("a history")
        graph = WithHistory(self.graph, history)
        if graph.unknown_items == len(history):
            raise UserError(UNKNOWN_HISTORY)
        if graph.unknown_items and self.group.leads:
            progress.say(f"{graph.unknown_items:,} rows of the history have unknown items, and are left out.")
        return graph

    def need_history(self, purpose: str) -> None:
        if not all(head.reads_history for head in self.heads.values()):
            raise UserError(
                f"A {self.run.model.name} model cannot code a user from any given ratings, "
                f"which {purpose} needs. Use resgae."
            )

    def lister(self, listing: Listing) -> Lister:
        by = listing.by or orders_of(self.heads)[0]
        if by not in self._listers:
            task: Task = "rating" if by == "rating" else "ranking"
            heads = {task: self._head(task)} if by != "liked" and task in self._tasks else self.heads
            self._listers[by] = Lister(order_by(by, heads, self.graph.scale), self.popularity, self.graph)
        allowed = self._allowed(listing)
        return (
            self._listers[by]
            if allowed is None
            else Lister(self._listers[by].order, self.popularity, self.graph, allowed)
        )

    def predictions(self, table: pa.Table, graph: Graph) -> tuple[pa.Table, dict[str, int]]:
        """The pairs with their predictions, and how many ids are unknown."""
        pairs, head = Pairs(table, graph, self.group), self._head(self._tasks[0])
        scores = [torch.zeros(0, device=self.group.device)]
        with progress.bar("Predicting", len(pairs.positions), "pairs", shown=self.group.leads) as bar:
            for question in pairs.questions(hide=False):
                scores.append(predict(head, question, graph))
                bar.advance(len(scores[-1]))
        in_order = scores[0].new_zeros(len(table))
        in_order[pairs.positions] = torch.cat(scores)
        columns = {"user": table["user"], **item_columns(graph, table["item"])}
        if graph.side.has_titles("items"):
            columns["title"] = graph.titles("items", graph.items.rows(table["item"]))
        return pa.table(columns | {"prediction": self.group.sum(in_order).cpu().numpy()}), pairs.unknown

    def lists_of_all(
        self, listing: Listing, graph: Graph, rows: np.ndarray | None
    ) -> Iterator[pa.RecordBatch]:
        """For these users, or else for all that have an id; in no particular order."""
        if rows is None:
            newcomers = np.arange(graph.users.count, graph.users.named)
            rows = np.concatenate([own_users(graph, self.group), newcomers])
        for columns in self._lists(listing, graph, rows):
            yield self.with_ids(columns, user=graph.users.ids(columns["user"]))

    def lists_of(self, users: pa.Array, listing: Listing, graph: Graph) -> tuple[pa.RecordBatch, int]:
        """For distinct ids, in their order; and how many of them are unknown."""
        rows = graph.users.rows(pa.chunked_array([users]))
        columns = _joined(self._lists(listing, graph, rows))
        by_row = np.argsort(rows)
        asked_at = by_row[np.searchsorted(rows, columns["user"], sorter=by_row)]
        batch = self.with_ids(columns, user=users.take(asked_at))
        return batch.take(np.argsort(asked_at, kind="stable")), int((rows >= graph.users.named).sum())

    def similar(self, items: pa.Array, listing: Listing) -> pa.RecordBatch:
        rows = self._known(items, "items", self.graph)
        lister = (
            self._alike
            if (allowed := self._allowed(listing)) is None
            else Lister(self._alike.order, None, self.graph, allowed)
        )
        numbers = torch.arange(len(rows) + 1, device=rows.device)
        alone = Edges(
            numbers[:-1] + self.graph.users.count, numbers, rows.int(), torch.ones_like(rows).float()
        )
        columns = {name: each.cpu().numpy() for name, each in self.columns_of(lister, alone, listing).items()}
        return self.with_ids(columns, to=items.take(columns["user"] - self.graph.users.count))

    def explanation(self, seen: Edges, item: pa.Array, listing: Listing) -> pa.RecordBatch:
        """One user's edges that matter most for the item, either way, by falling contribution."""
        self.need_history("an explanation")
        order, row = self.lister(listing).order, self._known(item, "items", self.graph)
        if order.encode(seen)[1].item():
            raise UserError(
                "This user has no ratings that a list could follow, and gets the most popular items. "
                "So there is nothing to explain."
            )
        score, places, effects = contributions(order, seen, row)
        shown = effects.abs().argsort(descending=True, stable=True)[: listing.length]
        shown = shown[effects[shown].argsort(descending=True, stable=True)]
        columns = self._named(seen.targets[places[shown]].cpu().numpy())
        if scale := self.graph.scale:
            ratings = seen.values[places[shown]].double().cpu().numpy() * scale.deviation + scale.mean
            columns["rating"] = ratings.round(4 - int(np.log10(scale.highest - scale.lowest)))
        columns |= {
            "contribution": effects[shown].cpu().numpy(),
            "score": score.cpu().numpy().repeat(len(shown)),
        }
        return pa.record_batch(columns)

    def edges_of(self, user: pa.Array, graph: Graph) -> Edges:
        return graph.rows(self._known(user, "users", graph).cpu().numpy(), self.group.device).edges

    def columns_of(self, lister: Lister, seen: Edges, listing: Listing) -> dict[str, Tensor]:
        scores, items = lister(seen, min(listing.length, self.graph.items.count), listing.include_seen)
        user, place = (items >= 0).nonzero(as_tuple=True)
        return {
            "user": seen.sources[user],
            "rank": place.int() + 1,
            "item": items[user, place],
            "score": scores[user, place],
        }

    def with_ids(self, columns: Columns, **first: pa.Array) -> pa.RecordBatch:
        named = {"rank": columns["rank"], **self._named(columns["item"]), "score": columns["score"]}
        return pa.record_batch(first | named)

    @cached_property
    def _alike(self) -> Lister:
        head = self._head(listing_task(self._tasks))
        if not head.items.k:
            raise UserError(f"A {self.run.model.name} model does not relate items to each other. Use resgae.")
        return Lister(Alike(head) if head.has_factors else Order(head, None), None, self.graph)

    def _lists(self, listing: Listing, graph: Graph, rows: np.ndarray) -> Iterator[Columns]:
        """All workers' lists, as columns of rows, on the first worker."""
        group, lister, rows = self.group, self.lister(listing), rows[graph.owns(self.group, rows)]
        with progress.bar("Recommending", len(rows), "users", shown=group.leads) as bar:
            for _, (seen, _) in sweep(graph, group, rows, extra=4 * min(listing.length, graph.items.count)):
                columns = self.columns_of(lister, seen, listing)
                yield {name: group.to_leader(column).cpu().numpy() for name, column in columns.items()}
                bar.advance(len(seen.sources))

    def _named(self, items: np.ndarray) -> dict[str, pa.Array]:
        titles = {"title": self.graph.titles("items", items)} if self.graph.side.has_titles("items") else {}
        return {**item_columns(self.graph, self.graph.items.ids(items)), **titles}

    def _known(self, ids: pa.Array, side: str, graph: Graph) -> Tensor:
        nodes = getattr(graph, side)
        rows = nodes.rows(pa.chunked_array([ids]))
        if (is_unknown := rows >= nodes.named).any():
            fix = "Give their ratings with --history." if side == "users" else "Check the id."
            raise UserError(f"The run has no {side[:-1]} {ids[is_unknown.argmax()].as_py()!r}. {fix}")
        return torch.from_numpy(rows).to(self.group.device)

    def _allowed(self, listing: Listing) -> Tensor | None:
        if listing.allow is None and listing.deny is None and listing.domain is None:
            return None
        items, domains = self.graph.items, self.graph.relation.domains
        if listing.domain is not None and listing.domain not in domains:
            hint = suggest(listing.domain, domains) if domains else "It has none."
            raise UserError(f"The run has no domain {listing.domain!r}. {hint}")
        allowed = np.full(items.count, listing.allow is None)
        for name, ids in (("allow", listing.allow), ("deny", listing.deny)):
            if ids is not None and len(ids):
                rows = items.rows(pa.chunked_array([ids]))
                allowed[known := rows[rows < items.count]] = name == "allow"
                if not len(known):
                    example = items.ids(np.arange(1))[0].as_py()
                    problem = f"The run knows no item in --{name}. Its own ids are like {example!r}."
                    if name == "allow":
                        raise UserError(problem)
                    progress.say(problem)
        if listing.domain:
            allowed &= self.graph.item_domains() == domains.index(listing.domain)
        return torch.from_numpy(allowed).to(self.group.device)


def item_columns(graph: Graph, ids: pa.Array) -> dict[str, pa.Array]:
    """Ids as the user wrote them, after their domain if there are any."""
    return unqualified(ids) if graph.relation.domains else {"item": ids}


def _joined(parts: Iterable[Columns]) -> Columns:
    parts = list(parts)
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
