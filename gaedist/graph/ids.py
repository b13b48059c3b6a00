"""Ids as users wrote them, and the rows that stand for them. Ids are compared as text."""

from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch

from gaedist.graph.arrow_files import map_batch
from gaedist.graph.format import SLOTS, NodeSet, ids_file
from gaedist.ops import cpu, hash_texts
from gaedist.ops.cpu.shuffle import code_integers
from gaedist.storage import Place

TEXT = pa.large_string()
ENTRIES_PER_ID = 8  # numbers that lie this close are looked up in an array, which beats hashing


def slots_of(texts: pa.LargeStringArray) -> np.ndarray:
    _, offsets, content = texts.buffers()
    hashes = np.empty(len(texts), np.int64)
    hash_texts(np.frombuffer(offsets, np.int64)[texts.offset :], np.frombuffer(content, np.uint8), hashes)
    return (hashes % SLOTS).astype(np.int32)


def encode(ids: pa.ChunkedArray) -> tuple[pa.LargeStringArray, np.ndarray]:
    """The distinct ids as text, and each id's position among them (int32)."""
    if not len(ids):
        return pa.array([], TEXT), np.zeros(0, np.int32)
    if ids.type == pa.int64():
        runs = [run.to_numpy() for run in ids.chunks if len(run)]
        lowest = min(int(run.min()) for run in runs)
        span = max(int(run.max()) for run in runs) - lowest + 1
        if span <= ENTRIES_PER_ID * len(ids):
            distinct, positions = code_integers(runs, lowest, span)
            return pa.array(distinct).cast(TEXT), positions
    else:
        ids = ids.cast(TEXT)
    runs = ids.dictionary_encode().chunks  # they share one dictionary
    return runs[0].dictionary.cast(TEXT), np.concatenate([run.indices.to_numpy() for run in runs])


class IdMap:
    def __init__(self, folder: Place, name: str, nodes: NodeSet) -> None:
        self.count = nodes.count
        self.type = pa.int64() if nodes.integer_ids else pa.string()
        self._starts = np.cumsum([0, *nodes.slot_sizes])
        self._slot = cache(lambda slot: map_batch(ids_file(folder, name, slot))["id"])

    def rows(self, ids: pa.ChunkedArray) -> np.ndarray:
        """An int64 row for each id. Unknown ids get rows from ``count`` up, a different one each."""
        texts, positions = encode(ids)
        slots, rows = slots_of(texts), np.full(len(texts), -1)
        for slot in np.flatnonzero(np.bincount(slots)):
            wanted = np.flatnonzero(slots == slot)
            # Hashing the few wanted ids and scanning the stored ones keeps a small look-up cheap.
            matches = pc.index_in(self._slot(slot), texts.take(wanted)).fill_null(-1).to_numpy()
            found = np.flatnonzero(matches >= 0)
            rows[wanted[matches[found]]] = self._starts[slot] + found
        unknown = np.flatnonzero(rows < 0)
        rows[unknown] = self.count + np.arange(len(unknown))
        return rows[positions]

    def ids(self, rows: np.ndarray) -> pa.Array:
        """The ids of known rows."""
        wanted, positions = (each.numpy() for each in cpu.distinct(torch.from_numpy(rows)))
        runs = np.split(wanted, np.searchsorted(wanted, self._starts[1:-1]))
        texts = [self._slot(slot).take(run - self._starts[slot]) for slot, run in enumerate(runs) if len(run)]
        return pa.chunked_array(texts, TEXT).cast(self.type).combine_chunks().take(positions)
