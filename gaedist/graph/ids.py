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


def hashes_of(texts: pa.LargeStringArray) -> np.ndarray:
    _, offsets, content = texts.buffers()
    hashes = np.empty(len(texts), np.int64)
    hash_texts(np.frombuffer(offsets, np.int64)[texts.offset :], np.frombuffer(content, np.uint8), hashes)
    return hashes


def slots_of(texts: pa.LargeStringArray) -> np.ndarray:
    return (hashes_of(texts) % SLOTS).astype(np.int32)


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
        self.count = self.named = nodes.count
        """Of the rows that models have, and of those that have an id."""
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


class MoreIds(IdMap):
    """Stored ids, and then some ``new`` ones. With ``have_rows``, models count those too."""

    def __init__(self, stored: IdMap, new: pa.Array, have_rows: bool) -> None:
        self._stored, self._new, self.named = stored, new.cast(TEXT), stored.count + len(new)
        self.count = self.named if have_rows else stored.count
        self.type = stored.type if are_numbers(self._new) else pa.string()

    def rows(self, ids: pa.ChunkedArray) -> np.ndarray:
        rows = self._stored.rows(ids)
        unknown = np.flatnonzero(rows >= self._stored.count)
        places = pc.index_in(ids.take(unknown).cast(TEXT), self._new).fill_null(-1).to_numpy()
        rows[unknown] = np.where(places < 0, rows[unknown] + len(self._new), places + self._stored.count)
        return rows

    def ids(self, rows: np.ndarray) -> pa.Array:
        is_new = rows >= self._stored.count
        parts = self._stored.ids(rows[~is_new]), self._new.take(rows[is_new] - self._stored.count)
        places = np.where(is_new, (~is_new).sum() + is_new.cumsum(), (~is_new).cumsum()) - 1
        return pa.concat_arrays([each.cast(self.type) for each in parts]).take(places)


class HeldIds(IdMap):
    """All ids in memory, which makes small look-ups quick. That takes about 150 bytes an id."""

    def __init__(self, ids: IdMap) -> None:
        self.count, self.named, self.type = ids.count, ids.named, ids.type
        self._plain = ids.ids(np.arange(ids.named)).to_numpy(zero_copy_only=False)
        self.row_of = {str(each): row for row, each in enumerate(self._plain.tolist())}

    def rows(self, ids: pa.ChunkedArray) -> np.ndarray:
        unknown: dict[str, int] = {}
        rows = [
            self.row_of[text] if text in self.row_of else unknown.setdefault(text, self.named + len(unknown))
            for text in map(str, ids.to_pylist())
        ]
        return np.array(rows, np.int64)

    def ids(self, rows: np.ndarray) -> pa.Array:
        return pa.array(self._plain[rows], self.type)


def are_numbers(texts: pa.Array) -> bool:
    """Whether each is a whole number, written so that int64 would give it back."""
    return not pc.match_substring_regex(texts, r"^(0|-?[1-9][0-9]{0,17})$").false_count
