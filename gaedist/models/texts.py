"""Texts as rows of word numbers. Words are hashed, so no vocabulary is stored; 0 pads a row."""

from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch
from torch import Tensor

from gaedist.graph import Graph
from gaedist.graph.ids import TEXT, hashes_of
from gaedist.ingest.side.words import words_of
from gaedist.models.embedding import Layout
from gaedist.ops import Edges
from gaedist.sampling import Side

MOST_REVIEWS = 2**24 - 1  # an edge carries its review's number as a float
REVIEW_WORDS = 24  # of each review in an item's document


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


def text_columns(graph: Graph, side: Side) -> list[pa.Array]:
    """Those of a side's features that are text."""
    features, cells = graph.features(side), graph.side.columns(graph.set_of(side))
    return (
        [cells[field.name] for field in features.fields if field.kind == "text"] if features and cells else []
    )


class Documents:
    """Each item's text features or else, one after another, some of its training reviews."""

    def __init__(self, layout: Layout, length: int, words: int) -> None:
        self.layout, self.length, self.words = layout, length, words

    @cached_property
    def rows(self) -> Tensor:
        """With a last one for the unknown item."""
        graph, device = self.layout.graph, self.layout.group.device
        if columns := text_columns(graph, "items"):
            texts = pc.binary_join_element_wise(
                *(each.cast(TEXT).fill_null("") for each in columns), pa.scalar(" ", TEXT)
            )
            rows = numbered(pa.concat_arrays([texts, pa.array([""], TEXT)]), self.length, self.words)
            return torch.from_numpy(rows[:, : max(int((rows > 0).sum(1).max()), 1)]).to(device)
        count, parts = -(-self.length // REVIEW_WORDS), range(len(graph.relation.edges))
        items, is_held = (
            np.concatenate([graph.column_in(each, name) for each in parts]) for name in ("item", "split")
        )
        reviews = np.flatnonzero(is_held == 0)
        reviews = reviews[items[reviews].argsort(kind="stable")]
        places = np.arange(len(reviews)) - np.searchsorted(items[reviews], items[reviews])
        numbers, is_read = np.full((graph.items.count + 1, count), graph.edges), places < count
        numbers[items[reviews[is_read]], places[is_read]] = reviews[is_read]
        words = Reviews(self.layout, REVIEW_WORDS, self.words).words_of(torch.from_numpy(numbers).to(device))
        return words.flatten(1).short()


class Reviews:
    """The start of every stored edge's text. Each worker holds all of them."""

    def __init__(self, layout: Layout, length: int, words: int) -> None:
        self.layout, self.length, self.words = layout, length, words

    def __call__(self, edges: Edges) -> Tensor:
        """The numbers of some users' reviews, as values. A pair that is not stored has an empty one."""
        return edges.values.new_tensor(self.layout.graph.looked_up(edges, "number", self.layout.graph.edges))

    def words_of(self, numbers: Tensor) -> Tensor:
        return self._rows[numbers.long()].long()

    @cached_property
    def _rows(self) -> Tensor:
        graph = self.layout.graph
        texts = [graph.texts(graph.users_in(partition)) for partition in range(len(graph.relation.edges))]
        parts = [numbered(each, self.length, self.words) for each in [*texts, pa.array([""])] if each]
        return torch.from_numpy(np.concatenate(parts)).to(self.layout.group.device)
