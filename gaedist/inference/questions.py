"""Pairs to score, grouped by user, each group with the edges that its encoder may see."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch
from torch import Tensor

from gaedist.errors import UserError
from gaedist.graph import Graph, Rows
from gaedist.graph.ids import TEXT
from gaedist.ops import Edges, Key, search, stable_order
from gaedist.parallel.group import Group
from gaedist.sampling import sweep

SCORES_PER_CHECK = 10**8
"""Validation ranks all items for as many users as this allows, within the bounds below."""
RANKED_USERS = 1000, 10_000
KEPT_EDGES = 6_000_000
"""Up to this many a worker, the validating users' edges stay in memory between checks."""


class Question(NamedTuple):
    seen: Edges
    asked: Edges  # values are standardised ratings; targets past the last item are unknown items


class Pairs:
    """A table of users' pairs, as rows of the graph. A worker keeps those of its own users."""

    def __init__(self, table: pa.Table, graph: Graph, group: Group) -> None:
        self.graph, self.group, self._table = graph, group, table
        users, items = graph.users.rows(table["user"]), graph.items.rows(table["item"])
        self.unknown = {
            "unknown_users": int((users >= graph.users.named).sum()),
            "unknown_items": int((items >= graph.items.count).sum()),
        }
        _refuse_missing_domains(table, graph.relation.domains)
        mine = np.flatnonzero(graph.owns(group, users))
        self.positions = mine[stable_order(users[mine] * (items.max(initial=0) + 1) + items[mine])]
        """In the table, in the order in which ``questions`` asks."""
        users, self._items = users[self.positions], items[self.positions].astype(np.int32)
        starts = np.flatnonzero(np.diff(users, prepend=-1))
        self._users, self._offsets = users[starts], np.append(starts, len(users))
        self.has_ratings = "rating" in table.column_names and graph.scale is not None
        self._values = np.ones(len(users), np.float32)
        if self.has_ratings and graph.scale:
            self._values = (
                table["rating"].to_numpy()[self.positions] - graph.scale.mean
            ) / graph.scale.deviation

    @classmethod
    def held_out(cls, table: pa.Table, graph: Graph, group: Group) -> "Pairs":
        """To be scored. An undirected link is asked from both its ends, once, however the table lists it."""
        if graph.is_one_set:
            table = pa.table(
                {
                    name: table[name].cast(TEXT) if name != "rating" else table[name]
                    for name in table.column_names
                }
            )
            table = table.filter(pc.not_equal(table["user"], table["item"]))
        if graph.is_undirected:
            turned = table.rename_columns({"user": "item", "item": "user"}).select(table.column_names)
            both, ratings = (
                pa.concat_tables([table, turned]),
                [("rating", "mean")] * ("rating" in table.column_names),
            )
            table = both.group_by(["user", "item"], use_threads=False).aggregate(ratings)
            table = table.rename_columns([name.removesuffix("_mean") for name in table.column_names])
            table = table.cast(both.schema)
        return cls(table, graph, group)

    def of_some_users(self) -> "Pairs":
        """Those of as many users as validation ranks for."""
        users = sum(self.group.gather(len(self._users)))
        is_kept = _ranks_for(self.graph.users.rows(self._table["user"]), users, self.graph)
        return Pairs(self._table.filter(is_kept), self.graph, self.group)

    def __len__(self) -> int:
        return len(self._table)

    def questions(self, hide: bool) -> Iterator[Question]:
        """Users see all their edges in the graph; with ``hide``, all but those that are asked for."""
        asked_of_all = Edges(*map(torch.from_numpy, (self._users, self._offsets, self._items, self._values)))
        for run, rows in sweep(self.graph, self.group, self._users, np.diff(self._offsets)):
            asked = Edges(*(each.to(self.group.device) for each in asked_of_all.span(run.start, run.stop)))
            if not hide:
                yield Question(rows.edges, asked)
                continue
            found, positions = search(rows.edges.keys(), asked.keys())
            hidden = torch.zeros_like(rows.held_out)
            hidden[positions[found]] = 1
            yield Question(rows.edges.without(hidden), asked)

    def count_in_graph(self) -> int:
        found = sum(
            int(search(seen.keys(), asked.keys())[0].sum()) for seen, asked in self.questions(hide=False)
        )
        return sum(self.group.gather(found))


class Validation:
    """The graph's own validation edges, asked with the training edges seen.

    Args:
        is_spent: Marks the validation edges that the weights may have met before. They are only seen.
    """

    def __init__(self, graph: Graph, group: Group, is_spent: Callable[[Edges], Tensor] | None = None) -> None:
        self.graph, self.group = graph, group
        self._users = np.concatenate(
            [np.zeros(0, np.int64), *map(graph.valid_users_in, graph.partitions_of(group))]
        )
        self._unspent, among = None, graph.relation.valid_sources
        if is_spent:
            asked = (rows.edges.without(1 - rows.held_out) for _, rows in sweep(graph, group, self._users))
            keys = [edges.global_keys()[~is_spent(edges)] for edges in asked]
            self._unspent = torch.cat([torch.zeros(0, dtype=torch.int64, device=group.device), *keys])
            self._users = (self._unspent >> 32).unique_consecutive().cpu().numpy()
            among = sum(group.gather(len(self._users)))
        self._ranked_users = self._users[_ranks_for(self._users, among, graph)]
        edges = sum(group.gather(int(graph.degrees(self._users).sum())))
        self._kept: dict[bool, list[Question]] | None = {} if edges <= KEPT_EDGES * group.size else None

    def questions(self, to_rank: bool) -> Iterable[Question]:
        users = self._ranked_users if to_rank else self._users
        fresh = (self._question(rows) for _, rows in sweep(self.graph, self.group, users))
        if self._kept is None:
            return fresh
        if to_rank not in self._kept:
            self._kept[to_rank] = list(fresh)
        return self._kept[to_rank]

    def _question(self, rows: Rows) -> Question:
        is_asked = rows.held_out.bool()
        if self._unspent is not None:
            is_asked[is_asked.clone()] = search(self._unspent, rows.edges.without(~is_asked).global_keys())[0]
        return Question(rows.edges.without(is_asked), rows.edges.without(~is_asked))


def _ranks_for(users: np.ndarray, among: int, graph: Graph) -> np.ndarray:
    """A mask that chooses a fixed sample from ``among`` users in all."""
    draws = Key.of("ranked users").uniform(torch.from_numpy(users)).numpy()
    return draws * among < np.clip(SCORES_PER_CHECK // graph.items.count, *RANKED_USERS)


def _refuse_missing_domains(table: pa.Table, domains: list[str]) -> None:
    if domains and len(table):
        has_one = pc.match_substring_regex(table["item"].cast(TEXT), f"^({'|'.join(domains)}):")
        if not pc.any(has_one).as_py():
            raise UserError(
                f"The run has domains. Give these pairs as DOMAIN=PATH, with one of {', '.join(domains)}."
            )
