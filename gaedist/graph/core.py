"""The k-core: users and items with too few edges are dropped, again and again, until none is left to drop."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa

from gaedist import progress
from gaedist.errors import UserError
from gaedist.graph.arrow_files import leave, receive
from gaedist.graph.routing import Routing
from gaedist.graph.tally import ItemTally
from gaedist.ops.cpu.shuffle import count_in_runs
from gaedist.parallel.runner import Runner


def find_core(routing: Routing, runner: Runner, fewest_edges: dict[str, int]) -> dict[str, np.ndarray]:
    """For each node set, a mask of the rows to keep. Each round is one pass over the distinct pairs."""
    tally = ItemTally(routing.numbering.scratch, routing.node_sets["items"].count)
    peeling = _Peeling(routing, tally, fewest_edges["users"])
    runner.map(peeling.start, routing.partitions)
    items = np.ones(tally.items, bool)
    with progress.bar("Finding the core", 1, "rounds") as bar:
        for done in range(1, tally.items + 2):  # each round but the last drops an item
            users = np.concatenate(runner.map(partial(peeling.peel, np.packbits(items)), routing.partitions))
            before, items = items, tally.total(routing.partitions) >= fewest_edges["items"]
            bar.advance(1, f"{items.sum():,} items left", total=done + 1)
            if np.array_equal(before, items):
                break
    if not items.any():
        raise UserError(
            f"No edges are left once each user needs {fewest_edges['users']:,} and each item "
            f"{fewest_edges['items']:,}. Lower split.core."
        )
    return {"users": users, "items": items}


@dataclass(frozen=True)
class _Peeling:
    routing: Routing
    tally: ItemTally
    fewest_edges: int  # of a user

    def start(self, partition: int) -> None:
        pairs = self.routing.arrivals(partition).pairs
        lists = pa.LargeListArray.from_arrays(pairs.offsets, pairs.items)
        leave(self.tally.scratch / f"pairs-{partition}", [pa.record_batch({"item": lists})])

    def peel(self, kept_items: np.ndarray, partition: int) -> np.ndarray:
        """Tally the edges of the users that the kept items (as bits) leave, and return a mask of them."""
        lists = receive(self.tally.scratch / f"pairs-{partition}")["item"]
        items, sizes = lists.values.to_numpy(), lists.value_lengths().to_numpy()
        is_kept = np.unpackbits(kept_items).view(bool)[items]
        degrees = count_in_runs(is_kept, sizes)
        users = degrees >= self.fewest_edges
        self.tally.record(partition, items[is_kept & users.repeat(sizes)])
        return users
