"""``load``: a run in memory, for a service that answers one request at a time."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import repeat
from threading import Lock
from typing import Any

import numpy as np
import pyarrow as pa
import torch

from gaedist import progress
from gaedist.api.requests import (
    Id,
    Items,
    as_ids,
    as_text,
    is_table,
    listing_of,
    only_pairs,
    read_history,
    sources_of,
)
from gaedist.api.serving import subject_of
from gaedist.errors import UserError
from gaedist.graph import Graph
from gaedist.graph.additions import WithHistory, recent_edges
from gaedist.graph.ids import HeldIds
from gaedist.inference.lists import SAMPLE_USERS
from gaedist.inference.orders import orders_of
from gaedist.inference.served import UNKNOWN_HISTORY, Listing, Served
from gaedist.ingest import Data, ReadOptions, read_rows
from gaedist.ops import Edges
from gaedist.parallel.group import Group
from gaedist.storage import PathLike

History = Any
"""One user's, as ``{item: rating}`` or a list of items; or a table or file, as for ``gaedist.recommend``."""


def load(
    run: PathLike, *, new_items: Any = None, model: str | None = None, gpu: bool = False
) -> "Recommender":
    """Open a finished run for many calls. It needs no Ray."""
    subject = subject_of(run, model, None, new_items)
    return Recommender(subject.open(Group.alone(gpu))[0])


class Recommender:
    """Its methods take the arguments of the functions of the same names, and return Arrow tables.

    Any thread may call them; they take turns. The run's folder may be replaced while it lives.
    """

    def __init__(self, served: Served) -> None:
        self._served, self._lock, graph = served, Lock(), served.graph
        graph.hold()
        self._items = HeldIds(graph.items)
        graph.users, graph.items = HeldIds(graph.users), self._items
        sample = np.arange(0, graph.users.count, graph.users.count // SAMPLE_USERS + 1)
        seen = graph.rows(sample, served.group.device).edges
        for by in orders_of(served.heads):
            served.lister(Listing(1, by)).prepare(seen)

    def predict(self, pairs: Data | Iterable[tuple[Id, Id]], *, history: History = None) -> pa.Table:
        """``pairs`` may also be a list of ``(user, item)``."""
        if isinstance(pairs, list) and all(isinstance(pair, tuple) for pair in pairs):
            users, items = ([as_text(pair[side]) for pair in pairs] for side in (0, 1))
            table = pa.table({"user": pa.array(users, pa.string()), "item": pa.array(items, pa.string())})
        else:
            with sources_of(pairs, only_pairs(ReadOptions())) as sources:  # type: ignore[arg-type]
                table = pa.Table.from_batches(read_rows(sources))
        with self._turn():
            return self._served.predictions(table, self._graph_with(history, table["user"].unique()))[0]

    def recommend(
        self,
        user: Id | Iterable[Id] | None = None,
        *,
        history: History = None,
        n: int = 20,
        by: str | None = None,
        allow: Items = None,
        deny: Items = None,
        include_seen: bool = False,
        domain: str | None = None,
    ) -> pa.Table:
        """With one user's ``history`` and no ``user``, the result has no column ``user``."""
        served, listing = self._served, listing_of(self._items, n, by, allow, deny, include_seen, domain)
        if user is None and history is None:
            raise UserError("Say whom to recommend to: give a user, a history, or both.")
        users = None if user is None else as_ids(user, served.graph.users, "users")
        with self._turn():
            if is_table(history) or (users is not None and len(users) > 1):
                graph = self._graph_with(history, users)
                users = graph.askers if users is None and isinstance(graph, WithHistory) else users
                return pa.Table.from_batches([served.lists_of(users, listing, graph)[0]])
            columns = served.columns_of(served.lister(listing), self._edges_of(users, history), listing)
            asker = {} if users is None else {"user": pa.repeat(users[0], len(columns["rank"]))}
            batch = served.with_ids({name: each.cpu().numpy() for name, each in columns.items()}, **asker)
            return pa.Table.from_batches([batch])

    def similar(
        self, item: Id | Iterable[Id], *, n: int = 20, allow: Items = None, deny: Items = None
    ) -> pa.Table:
        items, listing = as_ids(item, self._items, "items"), listing_of(self._items, n, None, allow, deny)
        with self._turn():
            return pa.Table.from_batches([self._served.similar(items, listing)])

    def explain(
        self, user: Id | None, item: Id, *, history: History = None, n: int = 10, by: str | None = None
    ) -> pa.Table:
        """With one user's ``history``, ``user`` may be None."""
        served, items, listing = (
            self._served,
            as_ids([item], self._items, "items"),
            listing_of(self._items, n, by),
        )
        users = None if user is None else as_ids([user], served.graph.users, "users")
        with self._turn():
            if users is not None and (history is None or is_table(history)):
                seen = served.edges_of(users, self._graph_with(history, users))
            else:
                seen = self._edges_of(users, history)
            return pa.Table.from_batches([served.explanation(seen, items, listing)])

    @contextmanager
    def _turn(self) -> Iterator[None]:
        """Some of Numba's threading layers end the process if two threads launch kernels at once."""
        with self._lock, torch.inference_mode(), progress.hidden():
            yield

    def _edges_of(self, user: pa.Array | None, history: History) -> Edges:
        """Of one user, who need not be known."""
        graph, device = self._served.graph, self._served.group.device
        row = np.array([graph.users.count]) if user is None else graph.users.rows(pa.chunked_array([user]))
        stored = graph.rows(row, device).edges if history is None or row[0] < graph.users.count else None
        if history is None and stored:
            return stored
        self._served.need_history("a history")
        texts, numbers = _one_history(history)
        items = np.fromiter(map(self._items.row_of.get, texts, repeat(self._items.count)), np.int64)
        if len(items) and items.min() >= self._items.count:
            raise UserError(UNKNOWN_HISTORY)
        _, offsets, *edges = recent_edges(graph, np.zeros_like(items), items, numbers)
        recent = Edges(*(each.to(device) for each in (torch.from_numpy(row), offsets[:2], *edges)))
        return stored.overlaid(recent) if stored else recent

    def _graph_with(self, history: History, users: pa.Array | None) -> Graph:
        if history is None or is_table(history):
            return self._served.with_history(read_history(history, ReadOptions(), self._served.graph))
        if users is None or len(users) != 1:
            raise UserError("This history is one user's. For several, give a table with a column of users.")
        texts, numbers = _one_history(history)
        columns = {"user": pa.repeat(users[0], len(texts)), "item": pa.array(texts, pa.string())}
        values = {} if numbers is None else {"rating" if self._served.graph.scale else "weight": numbers}
        return self._served.with_history(pa.table(columns | values))


def _one_history(history: History) -> tuple[list[str], np.ndarray | None]:
    if history is None or is_table(history):
        raise UserError("Name the user to whom this refers.")
    if not isinstance(history, Mapping):
        return _as_texts(history), None
    try:
        numbers = np.array(list(history.values()), np.float64)
    except (TypeError, ValueError):
        numbers = np.array([np.nan])
    if not np.isfinite(numbers).all():
        raise UserError("A history is {item: number}, but one of these values is no number.")
    return _as_texts(history), numbers


def _as_texts(ids: Iterable[Id]) -> list[str]:
    return [str(each) if type(each) is int else as_text(each) for each in ids]
