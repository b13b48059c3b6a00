"""Texts as rows of word numbers. Words are hashed, so no vocabulary is stored; 0 pads a row."""

from functools import cached_property

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor

from gaedist.graph.ids import TEXT, hashes_of
from gaedist.ingest.side.words import words_of
from gaedist.models.embedding import Layout
from gaedist.ops import Edges

MOST_REVIEWS = 2**24 - 1  # an edge carries its review's number as a float


def numbered(texts: pa.Array, length: int, words: int) -> np.ndarray:
    """Each text's first words: int16 (texts, length), below ``words``."""
    owners, found = words_of(texts.cast(TEXT).fill_null(""))
    order = owners.argsort(kind="stable")
    owners, numbers = owners[order], hashes_of(found)[order] % (words - 1) + 1
    places, rows = (
        np.arange(len(owners)) - np.searchsorted(owners, owners),
        np.zeros((len(texts), length), np.int16),
    )
    rows[owners[places < length], places[places < length]] = numbers[places < length]
    return rows


class Reviews:
    """The start of every stored edge's text. Each worker holds all of them."""

    def __init__(self, layout: Layout, length: int, words: int) -> None:
        self.layout, self.length, self.words = layout, length, words

    def __call__(self, edges: Edges) -> Tensor:
        """As a sampler's values, the numbers of some users' reviews. A pair that is not stored has an empty one."""
        return edges.values.new_tensor(self.layout.graph.looked_up(edges, "number", self.layout.graph.edges))

    def words_of(self, numbers: Tensor) -> Tensor:
        return self._rows[numbers.long()].long()

    @cached_property
    def _rows(self) -> Tensor:
        graph = self.layout.graph
        texts = [graph.texts(graph.users_in(partition)) for partition in range(len(graph.relation.edges))]
        parts = [numbered(each, self.length, self.words) for each in [*texts, pa.array([""])] if each]
        return torch.from_numpy(np.concatenate(parts)).to(self.layout.group.device)
