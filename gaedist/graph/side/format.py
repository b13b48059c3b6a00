"""The files of a node set's side data. ``docs/side-data.md`` describes them for readers outside Python."""

from typing import NamedTuple

import numpy as np
from pydantic import BaseModel

from gaedist.storage import Place


class Field(NamedTuple):
    """The matrix columns that came from one column of a file, or from one block of them."""

    name: str
    kind: str
    first: int
    last: int  # included


class Features(NamedTuple):
    """A CSR matrix with a row for every node. Its arrays are mapped from the file, and read-only."""

    offsets: np.ndarray  # int64 (nodes + 1,)
    columns: np.ndarray  # int32 (entries,), ascending in a row
    values: np.ndarray  # float32 (entries,)
    width: int
    fields: tuple[Field, ...]  # none for a side graph, whose columns are rows of the same node set


class SideInfo(BaseModel):
    parts: list[str] = []  # those of features, links, titles and columns that have a file
    fields: list[Field] = []
    left_out: dict[str, str] = {}  # column: why
    counts: dict[str, int] = {}


def info_file(folder: Place, node_set: str) -> Place:
    return folder / f"{node_set}-side.json"


def fits_file(folder: Place, node_set: str) -> Place:
    return folder / f"{node_set}-encoding.json"


def part_file(folder: Place, node_set: str, part: str) -> Place:
    return folder / f"{node_set}-{part}.arrow"
