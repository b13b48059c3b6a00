"""The files of a stored graph. ``docs/formats.md`` describes them for readers outside Python."""

from enum import IntEnum

from pydantic import BaseModel

from gaedist.storage import Place

SLOTS = 16
"""Ids are numbered slot by slot, and an id's slot is a hash of its text."""


class Split(IntEnum):
    """Where a pair is in several, the highest wins."""

    TRAIN = 0
    VALID = 1
    TEST = 2


class NodeSet(BaseModel):
    slot_sizes: list[int]
    integer_ids: bool

    @property
    def count(self) -> int:
        return sum(self.slot_sizes)


class RatingScale(BaseModel):
    """Of the training edges alone."""

    mean: float
    deviation: float
    lowest: float
    highest: float


class Relation(BaseModel):
    source: str
    target: str
    bounds: list[int]  # partition p holds the edges of sources bounds[p] up to bounds[p + 1]
    edges: list[int]  # per partition, validation edges included
    valid_edges: int
    valid_sources: int
    ratings: RatingScale | None
    rating_sum: float  # of all edges; only for display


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


def degrees_file(folder: Place, node_set: str) -> Place:
    return folder / f"{node_set}-degrees.arrow"


def test_file(folder: Place) -> Place:
    return folder / "test.parquet"
