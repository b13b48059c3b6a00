"""Counting the items' edges over all partitions, with no more than one count for each item in memory."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from gaedist.graph.arrow_files import leave, receive
from gaedist.ops.cpu.shuffle import count_values
from gaedist.storage import Place


class ItemTally(NamedTuple):
    scratch: Place
    items: int

    def record(self, partition: int, items: np.ndarray) -> None:
        """Replaces what this partition has counted before."""
        counts = count_values(items, self.items)
        met = np.flatnonzero(counts).astype(np.int32)
        leave(self._file(partition), [pa.record_batch({"item": met, "edges": counts[met]})])

    def total(self, partitions: Iterable[int]) -> np.ndarray:
        total = np.zeros(self.items, np.int32)
        for counted in map(receive, map(self._file, partitions)):
            total[counted["item"].to_numpy()] += counted["edges"].to_numpy()
        return total

    def _file(self, partition: int) -> Place:
        return self.scratch / f"tally-{partition}"
