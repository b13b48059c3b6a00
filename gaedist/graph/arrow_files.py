"""Arrow files: mapped for reading, or used as mailboxes with one record batch for each receiver."""

from collections.abc import Iterable, Sequence
from itertools import pairwise

import numpy as np
import pyarrow as pa

from gaedist.ops import stable_order
from gaedist.storage import Place


def write_batches(file: Place, batches: Sequence[pa.RecordBatch]) -> None:
    with file.writing() as path, pa.ipc.new_file(str(path), batches[0].schema) as writer:
        for batch in batches:
            writer.write_batch(batch)


def map_batch(file: Place) -> pa.RecordBatch:
    """A file's only batch. Its memory is the page cache's, and is shared among processes."""
    return pa.ipc.open_file(pa.memory_map(str(file.fetch()))).get_batch(0)


def send(file: Place, rows: pa.RecordBatch, receivers: np.ndarray, count: int) -> None:
    """Leave each row for its receiver, keeping the rows' order."""
    rows = rows.take(stable_order(receivers))
    write_batches(file, cut(rows, np.bincount(receivers, minlength=count)))


def receive(file: Place, receiver: int) -> pa.RecordBatch:
    with file.open() as stream:
        return pa.ipc.open_file(stream).get_batch(receiver)


def cut(rows: pa.RecordBatch, sizes: Iterable[int]) -> list[pa.RecordBatch]:
    ends = np.cumsum([0, *sizes])
    return [rows[first:last] for first, last in pairwise(ends)]
