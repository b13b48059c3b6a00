"""From the rows that reach a partition to its pairs: one edge for each user and item."""

from collections import Counter
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from gaedist.errors import UserError
from gaedist.graph.arrow_files import gather
from gaedist.graph.format import NodeSet, Split
from gaedist.ops import Key
from gaedist.ops.cpu.shuffle import ROW_MASK, count_in_runs, pick_winners
from gaedist.ops.random import SPAN, mix

NEVER = np.iinfo(np.int64).max
# A test file's row is kept elsewhere, so here it only marks its pair, and loses to any other.
_RANKS = np.array([1, 2, 0], np.uint8)


class Arrivals:
    """A partition's rows in the order of the files, and which of them stands for each pair.

    Of a pair's rows, one of a validation file wins. Then the latest rating does, or the first event.
    """

    def __init__(
        self,
        table: pa.Table,
        splits: np.ndarray,
        users: np.ndarray,
        node_sets: dict[str, NodeSet],
        is_undirected: bool,
    ) -> None:
        """``table`` names users by their positions in ``users``; ``splits`` are those of the rows' files."""
        if len(table) > ROW_MASK:
            raise UserError(f"A partition holds at most {ROW_MASK:,} rows. Raise --partitions.")
        self.table, self.splits, self.users, self.node_sets = table, splits, users, node_sets
        self.has_ratings, self.is_undirected = "rating" in table.column_names, is_undirected
        owners, items = (self.column(name, np.int32) for name in ("user", "item"))
        times = np.zeros(0, np.int64)
        if "time" in table.column_names:
            times = self.times if self.has_ratings else -self.times
        ranks = gather(_RANKS, splits) if splits.any() else splits
        degrees, items, winners, self._losers, self._lost_to = pick_winners(
            owners, len(users), items, ranks, times
        )
        pairs = Pairs(self, degrees, items, winners)
        tested = Pairs(self, np.zeros_like(degrees), items[:0], winners[:0])
        if (is_test := splits == Split.TEST).any():
            is_named = is_test.copy()
            is_named[self._lost_to[is_test[self._losers]]] = True
            pairs, tested = pairs.where(~pairs.take(is_named)), pairs.where(pairs.take(is_named & ~is_test))
        # Without their reference to this: a cycle would keep finished partitions in memory.
        self._pairs, self._tested = pairs[1:], tested[1:]

    @property
    def pairs(self) -> "Pairs":
        """Those to learn from or validate on."""
        return Pairs(self, *self._pairs)

    @property
    def tested(self) -> "Pairs":
        """Those that a test file takes away."""
        return Pairs(self, *self._tested)

    def column(self, name: str, kind: type | None = None) -> np.ndarray:
        return np.concatenate([run.to_numpy() for run in self.table[name].chunks], dtype=kind)

    @cached_property
    def times(self) -> np.ndarray:
        return self.column("time")

    def counts(self) -> Counter[str]:
        """Of the rows that are no edge, by reason, and of the test files' rows that named a pair."""
        own, winners = self.splits[self._losers], self.splits[self._lost_to]
        is_test, is_taken = own == Split.TEST, np.isin(self._lost_to, self.tested.rows)
        held_out = np.count_nonzero(~is_test & ((own != winners) | is_taken))
        return Counter(
            repeated_pairs=int(np.count_nonzero(~is_test) - held_out),
            pairs_also_held_out=int(held_out) + len(self.tested.rows),
            matched_test_rows=int(np.count_nonzero(is_test & is_taken)),
        )

    def weights(self, pairs: "Pairs", until: np.ndarray) -> tuple[np.ndarray, int]:
        """Each pair's sum of weights, and how many repeats were left out of these for coming too late.

        Args:
            until: int64 (rows,): for a pair's row, the time from which its repeats would show the future.
        """
        weights = self.column("weight") if "weight" in self.table.column_names else np.ones(len(until))
        repeats, firsts, late = self._repeats(pairs, until)
        sums = weights + np.bincount(firsts, weights[repeats], len(weights))
        return pairs.take(sums.clip(max=np.finfo(np.float32).max).astype(np.float32)), late

    def types(self, pairs: "Pairs", until: np.ndarray | None) -> np.ndarray:
        """Each pair's types, as bits."""
        types, (repeats, firsts, _) = self.column("type"), self._repeats(pairs, until)
        np.bitwise_or.at(types, firsts, types[repeats])
        return types[pairs.rows]

    def _repeats(self, pairs: "Pairs", until: np.ndarray | None) -> tuple[np.ndarray, np.ndarray, int]:
        """The rows that add to these pairs; each one's pair's row; and how many others came too late."""
        is_kept = np.zeros(len(self.splits), bool)
        is_kept[pairs.rows] = True
        is_repeat = is_kept[self._lost_to] & (self.splits[self._losers] == self.splits[self._lost_to])
        repeats, firsts = self._losers[is_repeat], self._lost_to[is_repeat]
        is_late = np.zeros(len(repeats), bool)
        if until is not None and "time" in self.table.column_names:
            is_late = self.times[repeats] >= until[firsts]
        return repeats[~is_late], firsts[~is_late], int(is_late.sum())


class Pairs(NamedTuple):
    """Some of a partition's pairs, by user and then by item."""

    arrivals: Arrivals
    degrees: np.ndarray  # int64 (the partition's users,)
    items: np.ndarray  # int32 (pairs,)
    rows: np.ndarray  # (pairs,): positions among the arrivals

    @property
    def offsets(self) -> np.ndarray:
        return np.concatenate([[0], self.degrees.cumsum()])

    @property
    def times(self) -> np.ndarray:
        return self.take(self.arrivals.times)

    def take(self, column: np.ndarray) -> np.ndarray:
        return column.take(self.rows) if column.dtype == bool else gather(column, self.rows)

    def where(self, mask: np.ndarray) -> "Pairs":
        if mask.all():
            return self
        return Pairs(self.arrivals, count_in_runs(mask, self.degrees), self.items[mask], self.rows[mask])

    def first_times(self) -> np.ndarray:
        """For each of the partition's users, the time of the first pair, or ``NEVER``."""
        first, has_any = np.full(len(self.degrees), NEVER), self.degrees > 0
        first[has_any] = np.minimum.reduceat(self.times, self.offsets[:-1][has_any])
        return first

    # Draws are hashes of rows, uniform below SPAN, so they do not depend on partitions or files.

    def user_draws(self, key: Key) -> np.ndarray:
        """One for each of the partition's users."""
        return key.hash(self._plain_users())

    def item_draws(self, key: Key) -> np.ndarray:
        """One for each pair, which depends on its item alone."""
        return key.hash(self._plain_items())

    def draws(self, key: Key) -> np.ndarray:
        """One for each pair. The two ways of an undirected link get the same."""
        if not self.arrivals.is_undirected:
            return mix(self.user_draws(key).repeat(self.degrees), self._plain_items())
        ends = self._plain_users().repeat(self.degrees), self._plain_items()
        return mix(key.hash(np.minimum(*ends)), np.maximum(*ends))

    def sample(self, share: float) -> np.ndarray:
        """A mask of about this share of the pairs."""
        return self.draws(Key.of("sample")) < share * SPAN

    def _plain_users(self) -> np.ndarray:
        return self.arrivals.node_sets["users"].plain_rows(self.arrivals.users)

    def _plain_items(self) -> np.ndarray:
        return self.arrivals.node_sets["items"].plain_rows(self.items).astype(np.int64)
