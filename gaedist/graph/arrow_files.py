"""Arrow files: mapped for reading, or used as mailboxes with one record batch for each receiver."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gaedist.ops import stable_order
from gaedist.ops.cpu.shuffle import count_values
from gaedist.storage import LocalPlace, Place


def write_batches(file: Place, batches: Sequence[pa.RecordBatch]) -> None:
    with file.writing() as path:
        _write(path, batches)


def map_batch(file: Place) -> pa.RecordBatch:
    """A file's only batch. Its memory is the page cache's, and is shared among processes."""
    return pa.ipc.open_file(pa.memory_map(str(file.fetch()))).get_batch(0)


def leave(file: Place, batches: Sequence[pa.RecordBatch]) -> None:
    """Write a mailbox. None outlives its command, so a local one need never reach the disk."""
    if not isinstance(file, LocalPlace):
        return write_batches(file, batches)
    file.path.parent.mkdir(parents=True, exist_ok=True)
    return _write(file.path, batches)


def send(file: Place, rows: pa.RecordBatch, receivers: np.ndarray, count: int) -> None:
    """Leave each row for its receiver (int32), keeping the rows' order."""
    leave(
        file, cut(pc.take(rows, stable_order(receivers), boundscheck=False), count_values(receivers, count))
    )


def receive(file: Place, receiver: int = 0) -> pa.RecordBatch:
    with pa.memory_map(str(file.path)) if isinstance(file, LocalPlace) else file.open() as stream:
        return pa.ipc.open_file(stream).get_batch(receiver)


def cut(rows: pa.RecordBatch, sizes: Iterable[int]) -> list[pa.RecordBatch]:
    ends = np.cumsum([0, *sizes])
    return [rows[first:last] for first, last in pairwise(ends)]


def gather(values: np.ndarray | pa.Array, positions: np.ndarray | pa.Array) -> np.ndarray:
    """``values[positions]``, read-only. NumPy would first widen and check the positions."""
    return pc.take(values, positions, boundscheck=False).to_numpy()


def _write(path: Path, batches: Sequence[pa.RecordBatch]) -> None:
    with pa.ipc.new_file(str(path), batches[0].schema) as writer:
        for batch in batches:
            writer.write_batch(batch)
