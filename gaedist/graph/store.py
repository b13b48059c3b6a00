"""Reading a stored graph. A partition is fetched and mapped when it is first needed."""

from collections.abc import Iterator
from functools import cache
from typing import Any, Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import torch

from gaedist.graph.arrow_files import map_batch
from gaedist.graph.format import (
    GraphInfo,
    NodeSet,
    degrees_file,
    info_file,
    partition_file,
    test_file,
    texts_file,
)
from gaedist.graph.ids import TEXT, IdMap
from gaedist.graph.side import Features, StoredSide
from gaedist.graph.side.format import with_category
from gaedist.graph.split import users_to_check
from gaedist.ops import Edges, copy_runs, search, stable_order
from gaedist.parallel.group import Group
from gaedist.storage import Place

SAMPLE_EDGES = 1_000_000


class Rows(NamedTuple):
    """Some users with all their edges.

    Values are standardised ratings or, without ratings, log2(1 + weight / typical weight): 1 for most edges.
    """

    edges: Edges
    held_out: torch.Tensor  # uint8 (edges,): 1 on validation edges


class _Partition(NamedTuple):
    offsets: np.ndarray
    columns: dict[str, np.ndarray]


class Graph:
    is_as_stored = True
    """Whether all its edges lie in its partitions."""

    def __init__(self, folder: Place) -> None:
        self.folder = folder
        self.info = GraphInfo.model_validate_json(info_file(folder).read_bytes())
        self.relation = self.info.relations["ratings"]
        self.is_one_set = self.relation.links is not None
        """Whether users and items are the same nodes, with the same rows."""
        self.is_undirected = self.relation.links == "undirected"
        self.users, self.items = (
            IdMap(folder, self.set_of(side), self.nodes(side)) for side in ("users", "items")
        )
        self.edges = sum(self.relation.edges)
        self.train_edges = self.edges - self.relation.valid_edges
        ratings = self.relation.ratings
        self.scale = ratings if ratings and ratings.lowest < ratings.highest else None
        """``None`` if there are no ratings to predict: none were given, or all are the same."""
        self.side = StoredSide(folder)
        self._partition = cache(self._map)

    @staticmethod
    def is_at(folder: Place) -> bool:
        return info_file(folder).is_file()

    def set_of(self, side: str) -> str:
        """The name of the node set that the users, or the items, are."""
        return self.relation.source if side == "users" else self.relation.target

    def nodes(self, side: str) -> NodeSet:
        return self.info.node_sets[self.set_of(side)]

    def hold(self) -> None:
        """Map the edges and titles now, so that they stay readable when the folder is replaced."""
        for partition in range(len(self.relation.edges)):
            self._partition(partition)
        self.titles("items", np.arange(0))

    def partitions_of(self, group: Group) -> range:
        return group.share(len(self.relation.edges))

    def users_in(self, partition: int) -> np.ndarray:
        return np.arange(*self.relation.bounds[partition : partition + 2])

    def degrees_in(self, partition: int) -> np.ndarray:
        return np.diff(self._partition(partition).offsets)

    def column_in(self, partition: int, name: str) -> np.ndarray:
        """One stored column of a partition's edges, such as ``rating``."""
        return self.columns_in(partition)[name]

    def columns_in(self, partition: int) -> dict[str, np.ndarray]:
        return self._partition(partition).columns

    def item_degrees(self) -> np.ndarray:
        """Each item's number of training edges: int64 (items,). Held-out edges do not count."""
        if (file := degrees_file(self.folder, "items")).is_file():
            return map_batch(file)["edges"].to_numpy().astype(np.int64)
        degrees = np.zeros(self.items.count, np.int64)
        for _, columns in map(self._partition, range(len(self.relation.edges))):
            degrees += np.bincount(columns["item"][columns["split"] == 0], minlength=len(degrees))
        return degrees

    def valid_users_in(self, partition: int) -> np.ndarray:
        degrees, is_valid = self.degrees_in(partition), self.column_in(partition, "split")
        return self.relation.bounds[partition] + users_to_check(degrees, is_valid, self.relation.valid_split)

    def owns(self, group: Group, users: np.ndarray) -> np.ndarray:
        """A mask of the users whose edges this worker reads. The last worker takes the unknown ones."""
        mine = self.partitions_of(group)
        first, last = self.relation.bounds[mine.start], self.relation.bounds[mine.stop]
        return (users >= first) & ((users < last) | (group.rank == group.size - 1))

    def degrees(self, users: np.ndarray) -> np.ndarray:
        degrees = np.zeros(len(users), np.int64)
        for number, positions, rows in self._by_partition(users):
            offsets = self._partition(number).offsets
            degrees[positions] = offsets[rows + 1] - offsets[rows]
        return degrees

    def rows(self, users: np.ndarray, device: torch.device) -> Rows:
        """Copy out the edges of these users, in their order. Unknown users have none."""
        offsets = np.concatenate([[0], self.degrees(users).cumsum()])
        items, values, split = (np.empty(offsets[-1], kind) for kind in (np.int32, np.float32, np.uint8))
        if not self.scale:
            values.fill(1)  # a partition whose weights are all 1 stores none
        self._copy(
            users, offsets, {"item": items, "split": split, "rating" if self.scale else "weight": values}
        )
        *edges, held_out = (
            torch.from_numpy(each).to(device)
            for each in (users, offsets, items, self.as_values(values), split)
        )
        return Rows(Edges(*edges), held_out)

    def has_column(self, name: str) -> bool:
        return name in self.columns_in(int(np.argmax(self.relation.edges)))

    def looked_up(self, edges: Edges, name: Literal["time", "type", "number"], missing: int) -> np.ndarray:
        """An int64 for each edge: a stored column's value, or its number among all stored edges."""
        users = edges.sources.cpu().numpy()
        stored = self.rows(users, torch.device("cpu")).edges
        offsets, values = stored.offsets.numpy(), np.full(len(stored.targets) + 1, missing)
        self._copy(users, offsets, {name: values})
        if name == "number":
            starts, before = np.zeros(len(users), np.int64), np.cumsum([0, *self.relation.edges])
            for number, positions, rows in self._by_partition(users):
                starts[positions] = before[number] + self._partition(number).offsets[rows]
            values[:-1] = (starts - offsets[:-1]).repeat(np.diff(offsets)) + np.arange(offsets[-1])
        found, places = search(stored.keys(), edges.keys().cpu())
        return values[places.masked_fill_(~found, -1).numpy()]

    def sample_of(self, name: str) -> np.ndarray:
        """A column of the first million training edges. Users lie in hash order, so that is a fair sample."""
        runs: list[np.ndarray] = []
        for partition, edges in enumerate(self.relation.edges):
            if edges and sum(map(len, runs)) < SAMPLE_EDGES:
                runs.append(self.column_in(partition, name)[self.column_in(partition, "split") == 0])
        return np.concatenate(runs)[:SAMPLE_EDGES]

    def as_values(self, numbers: np.ndarray) -> np.ndarray:
        """Turns float32 ratings or weights into the values of ``Rows``, in place."""
        if self.scale:
            numbers -= np.float32(self.scale.mean)
            numbers /= np.float32(self.scale.deviation)
        elif self.relation.typical_weight:
            differs = np.flatnonzero(numbers != self.relation.typical_weight)
            strengths = np.log2(1 + numbers[differs].astype(np.float64) / self.relation.typical_weight)
            numbers.fill(1)
            numbers[differs] = strengths
        return numbers

    def texts(self, users: np.ndarray) -> pa.Array | None:
        """The text of each edge in ``rows(users)``, such as a review; None if the graph has no texts."""
        if not self.relation.has_texts:
            return None
        lists, places = [pa.array([], pa.large_list(TEXT))], [np.zeros(0, np.int64)]
        for number, positions, rows in self._by_partition(users):
            lists.append(map_batch(texts_file(self.folder, "ratings", number))["text"].take(rows))
            places.append(positions)
        return pa.concat_arrays(lists).take(np.argsort(np.concatenate(places))).flatten()

    def features(self, node_set: str) -> Features | None:
        """An item's domain is its last field."""
        stored, domains = self.side.features(self.set_of(node_set)), self.relation.domains
        return (
            with_category(stored, "domain", self.item_domains(), len(domains))
            if node_set == "items" and domains
            else stored
        )

    def item_domains(self) -> np.ndarray:
        """Each item's position in ``relation.domains``; 0 if it has none."""
        if not self.relation.domains:
            return np.zeros(self.items.count, np.int64)
        names = pc.list_element(
            pc.split_pattern(self.items.ids(np.arange(self.items.count)), ":", max_splits=1), 0
        )
        return pc.index_in(names, pa.array(self.relation.domains)).fill_null(0).to_numpy().astype(np.int64)

    def links(self, node_set: str) -> Features | None:
        return self.side.links(self.set_of(node_set))

    def titles(self, node_set: str, rows: np.ndarray) -> pa.Array | None:
        return self.side.titles(self.set_of(node_set), rows)

    def test_rows(self) -> pa.Table | None:
        """With their own ids, since some of these have no row."""
        file = test_file(self.folder)
        return pq.read_table(file.fetch()) if file.is_file() else None

    def summary(self) -> dict[str, Any]:
        """``users`` and ``items`` leave out the ids that stand only in side data. A link counts once."""
        relation, test = self.relation, test_file(self.folder)
        described = {side: sum(self.nodes(side).only_described) for side in ("users", "items")}
        ways, alone = 1 + self.is_undirected, {"nodes": described["items"]} if self.is_one_set else described
        optional = {
            "nodes": self.is_one_set and self.items.count - described["items"],
            "links": relation.links,
            "types": relation.types,
            "domains": relation.domains,
            **{f"{name}_without_edges": count for name, count in alone.items()},
            "total_weight": relation.weight_sum and relation.weight_sum / ways,
            "typical_weight": relation.typical_weight,
            "test_edges": test.is_file() and pq.read_metadata(test.fetch()).num_rows,
            "valid_split": relation.valid_split,
            "test_split": relation.test_split,
            "has_texts": relation.has_texts,
            "side": self.side.summary(),
        }
        return {
            "users": self.users.count - described["users"],
            "items": self.items.count - described["items"],
            "edges": self.edges // ways,
            "mean_rating": relation.rating_sum / self.edges if relation.ratings else None,
            "valid_edges": relation.valid_edges // ways,
            **{key: value for key, value in optional.items() if value},
            "partitions": len(relation.edges),
            "skipped": self.info.skipped,
        }

    def _copy(self, users: np.ndarray, offsets: np.ndarray, wanted: dict[str, np.ndarray]) -> None:
        """Fill arrays with the columns of these users' edges, as far as the partitions have them."""
        degrees = np.diff(offsets)
        for number, positions, rows in self._by_partition(users):
            partition = self._partition(number)
            starts, lengths, places = partition.offsets[rows], degrees[positions], offsets[positions]
            for name in wanted.keys() & partition.columns.keys():
                copy_runs(partition.columns[name], starts, lengths, wanted[name], places)

    def _by_partition(self, users: np.ndarray) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
        """Each partition that holds some of the users, their positions in ``users``, and their rows in it."""
        bounds = self.relation.bounds
        homes = np.searchsorted(bounds, users, "right") - 1
        runs = np.split(stable_order(homes), np.bincount(homes, minlength=len(bounds)).cumsum())
        for number, positions in enumerate(runs[: len(bounds) - 1]):
            if len(positions):
                yield number, positions, users[positions] - bounds[number]

    def _map(self, partition: int) -> _Partition:
        lists = map_batch(partition_file(self.folder, "ratings", partition))
        columns = {name: lists[name].values.to_numpy() for name in lists.schema.names}
        return _Partition(lists["item"].offsets.to_numpy() if len(lists) else np.zeros(1, np.int64), columns)
