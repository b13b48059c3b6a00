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


def with_category(features: Features | None, name: str, codes: np.ndarray, count: int) -> Features:
    """With a last field, in which each node has one of ``count`` columns."""
    nothing = Features(
        np.zeros(len(codes) + 1, np.int64), np.zeros(0, np.int32), np.zeros(0, np.float32), 0, ()
    )
    offsets, columns, values, width, fields = features or nothing
    return Features(
        offsets + np.arange(len(offsets)),
        np.insert(columns, offsets[1:], width + codes),
        np.insert(values, offsets[1:], 1),
        width + count,
        (*fields, Field(name, "category", width, width + count - 1)),
    )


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
