"""Latent Dirichlet allocation, fitted by expectation maximisation."""

import torch
from torch import Tensor

from gaedist.models.embedding import Embedding, Layout
from gaedist.ops import Edges, Key, dots, pool, spread

WORD_PSEUDO_COUNT = 0.01


def topic_mixes(layout: Layout, documents: Edges, columns: int, topics: int, passes: int, key: Key) -> Tensor:
    """Shape (documents, topics), with rows that add up to 1. Each worker brings its own documents.

    A column gives two words, one for each sign, so that low ratings and small numbers count too.
    """
    group, counts = layout.group, documents.values.abs()
    entries, total = group.sum(torch.stack([counts.new_tensor(len(counts)), counts.sum()]))
    counts = counts * entries / total.clamp(min=1e-12)
    words = Embedding(layout, 2 * columns, topics, scale=0.5, rate=0, meets_every_batch=True)
    words.initialise(key)
    table, said = words.table, 2 * documents.targets + (documents.values < 0)
    table.values += 1
    mixes = counts.new_full((len(documents.sources), topics), 1 / topics)
    for _ in range(passes):
        table.values /= group.sum(table.values.sum(0))
        rows, (positions,) = table.borrow(table.values.__getitem__, said)
        edges, chances = documents._replace(targets=positions), rows.detach()
        surprises = counts / dots(edges, mixes, chances)
        rows.grad = spread(edges, surprises, mixes, len(rows)) * chances
        mixes = mixes * pool(edges, surprises, chances) + 1 / topics
        mixes /= mixes.sum(1, keepdim=True)
        table.values.fill_(WORD_PSEUDO_COUNT).index_add_(0, *table.collect())
    return mixes
