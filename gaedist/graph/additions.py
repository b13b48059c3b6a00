"""A stored graph with what has come since: new items, and users' recent edges. Nothing is written."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch

from gaedist.errors import UserError
from gaedist.graph.ids import IdMap, MoreIds
from gaedist.graph.side import Features
from gaedist.graph.store import Graph, Rows
from gaedist.ops import Edges


class NewItems(NamedTuple):
    ids: pa.Array
    features: Any  # a SciPy CSR array, in the stored features' columns
    titles: pa.Array


class WithNewItems(Graph):
    """The new items follow the stored ones. An id that is stored keeps its features."""

    def __init__(self, stored: Graph, new: NewItems) -> None:
        vars(self).update(vars(stored))
        fresh = np.flatnonzero(stored.items.rows(pa.chunked_array([new.ids])) >= stored.items.count)
        self._stored, self._new = (
            stored,
            NewItems(new.ids.take(fresh), new.features[fresh], new.titles.take(fresh)),
        )
        self.items = MoreIds(stored.items, self._new.ids, have_rows=True)
        self.info = stored.info.model_copy(deep=True)
        for sizes in (self.info.node_sets["items"].slot_sizes, self.info.node_sets["items"].only_described):
            sizes[-1] += len(fresh)

    def item_degrees(self) -> np.ndarray:
        return np.pad(self._stored.item_degrees(), (0, len(self._new.ids)))

    def features(self, node_set: str) -> Features | None:
        stored, new = self._stored.features(node_set), self._new.features
        if node_set != "items" or stored is None:
            return stored
        return stored._replace(
            offsets=np.concatenate([stored.offsets, stored.offsets[-1] + new.indptr[1:]]),
            columns=np.concatenate([stored.columns, new.indices.astype(np.int32)]),
            values=np.concatenate([stored.values, new.data]),
        )

    def links(self, node_set: str) -> Features | None:
        stored = self._stored.links(node_set)
        if node_set != "items" or stored is None:
            return stored
        offsets = np.pad(stored.offsets, (0, len(self._new.ids)), "edge")
        return stored._replace(offsets=offsets, width=self.items.count)

    def titles(self, node_set: str, rows: np.ndarray) -> pa.Array | None:
        stored, places = self._stored.titles(node_set, rows), rows - self._stored.items.count
        if node_set != "items" or stored is None:
            return stored
        is_other = (places < 0) | (places >= len(self._new.ids))
        return pc.coalesce(stored, self._new.titles.take(pa.array(places, mask=is_other)).cast(pa.string()))


class WithHistory(Graph):
    """Users see their recent edges too. Those who are new follow the stored ones, and have no row in models.

    Args:
        history: ``user`` and ``item``, and perhaps ``rating`` or ``weight``, and ``time``.
    """

    is_as_stored = False

    def __init__(self, stored: Graph, history: pa.Table) -> None:
        vars(self).update(vars(stored))
        self._stored, self.askers = stored, pc.unique(history["user"])
        """The history's users, in their order."""
        is_new = stored.users.rows(pa.chunked_array([self.askers])) >= stored.users.count
        self.users: IdMap = MoreIds(stored.users, self.askers.filter(is_new), have_rows=False)
        self.item_degrees, self.features, self.links, self.titles = (  # type: ignore[method-assign]
            getattr(stored, name) for name in ("item_degrees", "features", "links", "titles")
        )
        if "time" in history.column_names:
            history = history.sort_by("time")
        users, items = self.users.rows(history["user"]), self.items.rows(history["item"])
        name = "rating" if self.scale else "weight"
        numbers = history[name].to_numpy() if name in history.column_names else None
        self._recent = recent_edges(self, users, items, numbers)
        self.unknown_items = int((items >= self.items.count).sum())

    def degrees(self, users: np.ndarray) -> np.ndarray:
        """At most: a recent edge may replace a stored one."""
        return self._stored.degrees(users) + self._recent.degrees[self._places(users)].numpy()

    def rows(self, users: np.ndarray, device: torch.device) -> Rows:
        recent = Edges(*(each.to(device) for each in self._recent.take(self._places(users))[0]))
        edges = self._stored.rows(users, device).edges.overlaid(recent)
        return Rows(edges, torch.zeros_like(edges.targets, dtype=torch.uint8))

    def _places(self, users: np.ndarray) -> torch.Tensor:
        sources = self._recent.sources.numpy()
        places = np.searchsorted(sources[:-1], users)
        return torch.from_numpy(np.where(sources[places] == users, places, len(sources) - 1))


def recent_edges(graph: Graph, users: np.ndarray, items: np.ndarray, numbers: np.ndarray | None) -> Edges:
    """By ascending user, and then one source without edges. Unknown items are left out.

    Of a repeated pair the last rating counts, and weights add up. Without ratings, an item counts as liked.
    """
    if numbers is None:
        numbers = np.full(len(users), graph.scale.liked if graph.scale else 1)
    elif graph.scale:
        _refuse_other_scale(graph, numbers)
    known = (items < graph.items.count).nonzero()[0]
    keys = users[known] << 32 | items[known]
    order = keys.argsort(kind="stable")
    keys, numbers = np.concatenate([keys[order], [-1]]), numbers[known[order]].astype(np.float64)
    lasts = (keys[1:] != keys[:-1]).nonzero()[0]
    numbers = numbers[lasts] if graph.scale else np.diff(numbers.cumsum()[lasts], prepend=0)
    users = np.concatenate([[-2], keys[lasts] >> 32, [-1]])
    starts = (users[1:] != users[:-1]).nonzero()[0]
    values = graph.as_values(numbers.astype(np.float32))
    if not graph.scale and not graph.relation.typical_weight:
        values.fill(1)
    parts = users[starts + 1], np.concatenate([starts, [len(lasts)]]), keys[lasts].astype(np.int32), values
    return Edges(*map(torch.from_numpy, parts))


def _refuse_other_scale(graph: Graph, ratings: np.ndarray) -> None:
    assert graph.scale
    low, high = graph.scale.lowest, graph.scale.highest
    if not (is_near := np.abs(ratings - graph.scale.neutral) <= high - low).all():
        raise UserError(
            f"The history has the rating {ratings[is_near.argmin()]:g}, but the run's ratings lie between "
            f"{low:g} and {high:g}. Use the same scale."
        )
