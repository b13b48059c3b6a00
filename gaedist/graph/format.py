"""The files of a stored graph. ``docs/formats.md`` describes them for readers outside Python."""

from enum import IntEnum
from typing import Literal

import numpy as np
from pydantic import BaseModel

from gaedist.storage import Place

SLOTS = 16
"""Ids are numbered slot by slot, and an id's slot is a hash of its text."""
MOST_TYPES = 63  # an edge's types are the bits of an int64

Links = Literal["directed", "undirected"]


class Split(IntEnum):
    """Where a pair is in several, the highest wins."""

    TRAIN = 0
    VALID = 1
    TEST = 2


class NodeSet(BaseModel):
    slot_sizes: list[int]
    integer_ids: bool
    only_described: list[int] = [0] * SLOTS
    """How many ids of each slot stand only in side data. They are its last ones."""

    @property
    def count(self) -> int:
        return sum(self.slot_sizes)

    def has_edges(self) -> np.ndarray:
        """A mask over the rows: False for ids that stand only in side data."""
        sizes = np.stack([np.subtract(self.slot_sizes, self.only_described), self.only_described], axis=1)
        return np.repeat([True, False] * SLOTS, sizes.ravel())

    def plain_rows(self, rows: np.ndarray) -> np.ndarray:
        """The rows that these nodes have without features files. Splits hash them, and so stay the same."""
        if not any(self.only_described):
            return rows
        slots = np.searchsorted(np.cumsum(self.slot_sizes), rows, "right")
        return rows - np.cumsum([0, *self.only_described])[slots]


class RatingScale(BaseModel):
    """Of the training edges alone."""

    mean: float
    deviation: float
    lowest: float
    highest: float

    @property
    def neutral(self) -> float:
        """A rating below this is a dislike."""
        return (self.lowest + self.highest) / 2

    @property
    def liked(self) -> float:
        """Such as four stars of five."""
        return (self.neutral + self.highest) / 2

    def standardised(self, rating: float) -> float:
        """A hair lower, so that no rounding puts an edge with this very rating below it."""
        return (rating - self.mean) / self.deviation - 1e-4


class Relation(BaseModel):
    source: str
    target: str
    bounds: list[int]  # partition p holds the edges of sources bounds[p] up to bounds[p + 1]
    edges: list[int]  # per partition, validation edges included
    valid_edges: int
    valid_sources: int
    ratings: RatingScale | None
    rating_sum: float  # of all edges; only for display
    valid_split: str | None = None  # the method, unless a file gave the edges
    test_split: str | None = None
    test_edges: int = 0  # that were taken from the training data
    typical_weight: float | None = None  # of training edges; None for ratings
    weight_sum: float | None = None  # of all edges; only for display
    has_texts: bool = False
    links: Links | None = None  # if source and target are one set; an undirected link is stored both ways
    domains: list[str] = []  # with any, an item's id is its domain, a colon, and its own id
    types: list[str] = []  # by bit
    type_sets: list[int] = []  # those that occur, ascending


class GraphInfo(BaseModel):
    node_sets: dict[str, NodeSet]
    relations: dict[str, Relation]
    skipped: dict[str, int]


def info_file(folder: Place) -> Place:
    return folder / "info.json"


def ids_file(folder: Place, node_set: str, slot: int) -> Place:
    return folder / f"{node_set}-{slot:02}.arrow"


def partition_file(folder: Place, relation: str, partition: int) -> Place:
    return folder / f"{relation}-{partition:05}.arrow"


def texts_file(folder: Place, relation: str, partition: int) -> Place:
    return folder / f"{relation}-texts-{partition:05}.arrow"


def degrees_file(folder: Place, node_set: str) -> Place:
    return folder / f"{node_set}-degrees.arrow"


def test_file(folder: Place) -> Place:
    return folder / "test.parquet"
