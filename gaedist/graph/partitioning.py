"""The end of the shuffle: split each partition's pairs, and store them."""

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from gaedist.graph.arrow_files import leave, write_batches
from gaedist.graph.format import Split, partition_file, texts_file
from gaedist.graph.pairs import NEVER, Arrivals, Pairs
from gaedist.graph.routing import Routing
from gaedist.graph.split import Rule, Rules, users_to_check
from gaedist.graph.tally import ItemTally
from gaedist.ops.cpu.shuffle import describe
from gaedist.progress import Bar
from gaedist.storage import Place


class Built(NamedTuple):
    """One partition in numbers."""

    edges: int
    valid_edges: int
    valid_users: int
    test_edges: int
    counts: Counter[str]
    value_sum: float  # of all edges' ratings or weights
    ratings: tuple[float, float, float, float] | None  # of training edges: mean, variance, lowest, highest
    weights: np.ndarray  # of a sample of the training edges
    type_sets: list[int]


@dataclass(frozen=True)
class Partitioning:
    routing: Routing
    rules: Rules
    tally: ItemTally
    sampled: float  # the share of the edges whose weights give the typical one
    keeps_tested: bool  # whether the pairs that test files name, with their ratings, are the test

    def build(self, bar: Bar, partition: int) -> Built:
        arrivals = self.routing.arrivals(partition)
        # From which time on a pair's repeats are left out. Ratings have no use for it.
        until = None if arrivals.has_ratings else np.full(len(arrivals.splits), NEVER)
        pairs, tested = arrivals.pairs, arrivals.tested if self.keeps_tested else None
        if self.rules.test:
            is_test = _hold_out(self.rules.test, pairs, until)
            pairs, tested = pairs.where(~is_test), pairs.where(is_test)
        if tested is not None:
            self._leave_test(tested, partition)
        if self.rules.valid:
            is_valid = _hold_out(self.rules.valid, pairs, until)
        else:
            is_valid = pairs.take(arrivals.splits) == Split.VALID

        is_training, counts = ~is_valid, arrivals.counts()
        columns = {"item": pairs.items}
        ratings, sample = None, np.zeros(0, np.float32)
        if until is None:
            values = columns["rating"] = pairs.take(arrivals.column("rating"))
            ratings = describe(values[is_training]) if is_training.any() else None
        else:
            values, counts["repeats_after_the_cut"] = arrivals.weights(pairs, until)
            sample = values[is_training & pairs.sample(self.sampled)]
            if (values != 1).any():
                columns["weight"] = values
        if "time" in arrivals.table.column_names:
            columns["time"] = pairs.times
        if "type" in arrivals.table.column_names:
            columns["type"] = arrivals.types(pairs, until)
        self._store(arrivals, pairs, {**columns, "split": is_valid.view(np.uint8)}, partition)
        self.tally.record(partition, columns["item"][is_training])
        bar.advance(len(arrivals.splits))
        return Built(
            edges=len(is_valid),
            valid_edges=int(np.count_nonzero(is_valid)),
            valid_users=len(users_to_check(pairs.degrees, is_valid, self.rules.valid_method)),
            test_edges=0 if tested is None else len(tested.rows),
            counts=counts,
            value_sum=float(values.sum(dtype=np.float64)),
            ratings=ratings,
            weights=sample,
            type_sets=np.unique(columns.get("type", [])).tolist(),
        )

    def test_mailbox(self, partition: int) -> Place:
        return self.routing.numbering.scratch / f"test-{partition}"

    def _leave_test(self, pairs: Pairs, partition: int) -> None:
        if pairs.arrivals.is_undirected:  # one way, as a test file would have it
            pairs = pairs.where(pairs.arrivals.users.repeat(pairs.degrees) < pairs.items)
        columns = {"user": pairs.arrivals.users.repeat(pairs.degrees), "item": pairs.items.astype(np.int64)}
        if pairs.arrivals.has_ratings:
            columns["rating"] = pairs.take(pairs.arrivals.column("rating"))
        leave(self.test_mailbox(partition), [pa.record_batch(columns)])

    def _store(
        self, arrivals: Arrivals, pairs: Pairs, columns: dict[str, np.ndarray], partition: int
    ) -> None:
        files = {partition_file: columns}
        if "text" in arrivals.table.column_names:
            files[texts_file] = {"text": arrivals.table["text"].combine_chunks().take(pairs.rows)}
        for file, content in files.items():
            lists = {
                name: pa.LargeListArray.from_arrays(pairs.offsets, each) for name, each in content.items()
            }
            write_batches(file(self.routing.numbering.folder, "ratings", partition), [pa.record_batch(lists)])


def _hold_out(rule: Rule, pairs: Pairs, until: np.ndarray | None) -> np.ndarray:
    """A mask of the training pairs that the rule takes. The others get their limit in ``until``."""
    splits = pairs.arrivals.splits
    mask = pairs.take(splits) == Split.TRAIN if splits.any() else np.ones(len(pairs.rows), bool)
    training = pairs.where(mask)
    held = rule(training)
    if until is not None and held.since is not None:
        left = training.where(~held.mask)
        until[left.rows] = np.minimum(until[left.rows], held.since.repeat(left.degrees))
    if training is pairs:
        return held.mask
    mask[mask] = held.mask
    return mask
