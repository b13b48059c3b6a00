"""Encoders of text and sound."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from gaedist.models.attention import glorot
from gaedist.models.embedding import Embedding, Layout
from gaedist.models.inputs import Features, Part, TableFor
from gaedist.models.networks import Layer, Messages
from gaedist.models.texts import Documents, Reviews
from gaedist.ops import Key, kernels, pool

TEXTS_AT_ONCE = 4096


class Windows(nn.Module):
    """Convolutions along the middle axis of (rows, steps, inputs), and each filter's greatest answer."""

    def __init__(self, inputs: int, filters: int, windows: Sequence[int]) -> None:
        super().__init__()
        self.windows, self.width = list(windows), filters * len(windows)
        self.filters = nn.ModuleList(nn.Linear(inputs * window, filters) for window in windows)

    def forward(self, steps: Tensor) -> Tensor:
        pairs = zip(self.windows, self.filters, strict=True)
        return torch.cat([each(_windows_of(steps, window)).max(1).values for window, each in pairs], 1).relu()


class Triggers(nn.Module):
    """Local attention: a word counts only if its window's score is in the upper half of its text's range."""

    def __init__(self, inputs: int, width: int, window: int = 3) -> None:
        super().__init__()
        self.window, self.width = window, width
        self.score, self.dense = nn.Linear(inputs * window, 1), nn.Linear(inputs, width)

    def forward(self, words: Tensor) -> Tensor:
        gates = self.gates(words)
        return self.dense((words * gates).sum(1) / (gates.sum(1) + 1e-3)).tanh()

    def gates(self, words: Tensor) -> Tensor:
        scores = self.score(_windows_of(words, self.window)).tanh()
        return (scores - (scores.amin(1, True) + scores.amax(1, True)) / 2).relu()


class Text(Part):
    """Some channels read an item's document, and a matrix joins their answers."""

    def __init__(
        self, documents: Documents, words: Embedding, channels: Sequence[Windows | Triggers], width: int
    ) -> None:
        super().__init__()
        self.documents, self.words, self.channels = documents, words, nn.ModuleList(channels)
        self.dense, self.width = nn.Linear(sum(each.width for each in channels), width), width

    def forward(self, key: Key | None, nodes: Tensor) -> Tensor:
        words = vectors_of(self.words, key, self.documents.rows[nodes])
        return self.dense(torch.cat([channel(words) for channel in self.channels], 1))


class Reviewed(Layer):
    """The mean of a CNN's answers to up to ``count`` of the node's reviews. A hidden edge's is not read."""

    def __init__(self, reviews: Reviews, words: Embedding, windows: Windows, count: int, width: int) -> None:
        super().__init__()
        self.reviews, self.words, self.windows, self.count = reviews, words, windows, count
        self.dense, self.width = nn.Linear(windows.width, width), width

    def forward(self, messages: Messages) -> Tensor:
        edges = messages.hop.thinned(self.count, messages.key or Key.of("reviews")).edges
        words = vectors_of(self.words, messages.key, self.reviews.words_of(edges.values))
        answers = torch.cat([self.windows(run) for run in words.split(TEXTS_AT_ONCE)])
        sums = answers.new_zeros(len(edges.sources), answers.shape[1]).index_add(0, edges.owners, answers)
        return self.dense(sums / edges.degrees.clamp(min=1)[:, None])


class WordAttention(Features):
    """Each of some heads attends to the item's words, or other features, and a matrix joins them."""

    def __init__(self, layout: Layout, table_for: TableFor, heads: int, width: int) -> None:
        super().__init__(layout, "items", table_for)
        self.queries, self.dense = glorot(self.width, heads), nn.Linear(heads * self.width, width)
        self.width = width

    def forward(self, key: Key | None, nodes: Tensor) -> Tensor:
        entries = kernels(nodes).sample(self.projection.matrix, nodes, None, None)
        ((edges, rows),) = self.projection.weights.neighbours(key, entries)
        logits = (rows @ self.queries).T.index_select(1, edges.targets) + edges.values.abs().clamp(
            min=1e-9
        ).log()
        heads = [pool(edges, edges.softmax(each) * edges.values.sign(), rows) for each in logits]
        return self.dense(torch.cat(heads, 1)).tanh()


def vectors_of(words: Embedding, key: Key | None, numbers: Tensor) -> Tensor:
    """Those of padding are 0."""
    rows, (places,) = words(key, numbers.flatten().int())
    return rows.index_select(0, places).view(*numbers.shape, rows.shape[1]) * (numbers > 0)[:, :, None]


def _windows_of(steps: Tensor, window: int) -> Tensor:
    """Each step with those around it."""
    padded, length = pad(steps, (0, 0, (window - 1) // 2, window // 2)), steps.shape[1]
    return torch.cat([padded[:, shift : shift + length] for shift in range(window)], 2)
