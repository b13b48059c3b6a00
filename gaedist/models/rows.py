"""Layers that read a node's sparse row of edges. Their first matrix is a table of the other side."""

import torch
from torch import Tensor, nn

from gaedist.models.attention import glorot
from gaedist.models.decoders import Decoder, Dot, Joined, Viewed, columns, with_one
from gaedist.models.embedding import Embedding
from gaedist.models.losses import Loss
from gaedist.models.networks import Layer, Messages
from gaedist.models.noise import masked
from gaedist.ops import Edges, Key, dots, kernels, pool

MOST_LINKS = 16


class Row(Layer):
    """The row times ``width`` columns of the other side's inputs, from ``first`` on; plus a bias.

    Args:
        rated: Whether entries are ratings, and not 1.
        power: The sum is divided by the degree to this power.
        masking: The share of the entries that training leaves out.
        lift: Added to the ratings, so that a row also tells what was rated at all.
    """

    def __init__(
        self,
        first: int,
        width: int,
        rated: bool = False,
        power: float = 0.5,
        masking: float = 0,
        lift: float = 0,
    ) -> None:
        super().__init__()
        self.lift = lift
        self.first, self.width, self.rated, self.power, self.masking = first, width, rated, power, masking
        self.bias = nn.Parameter(torch.zeros(width))

    def forward(self, messages: Messages) -> Tensor:
        hop, rows = messages.hop, messages.other_rows[:, self.first : self.first + self.width].contiguous()
        entries = hop.edges._replace(
            values=hop.edges.values + self.lift if self.rated else torch.ones_like(hop.edges.values)
        )
        sums = pool(
            messages.edges, masked(entries, self.masking, messages.key, messages.side == "users"), rows
        )
        return torch.addcmul(self.bias, sums, hop.scales(self.power))


class RowCoder(Layer):
    """A deep autoencoder of the row. A state is its code, its last hidden layer, and the node's output row.

    An input is an output row and its bias; then, unless the weights are ``tied``, a row of the first matrix;
    then perhaps what the node's features add to the first hidden layer.
    """

    def __init__(self, hidden: int, k: int, tied: bool, rated: bool, masking: float = 0) -> None:
        super().__init__()
        self.hidden, self.k, self.width = hidden, k, k + 2 * hidden + 1
        self.row = Row(0 if tied else hidden + 1, hidden, rated, masking=masking)
        self.inner, self.outer = glorot(hidden, k), None if tied else glorot(hidden, k)
        self.inner_bias, self.outer_bias = nn.Parameter(torch.zeros(k)), nn.Parameter(torch.zeros(hidden))
        self.id_columns = hidden + 1 + (0 if tied else hidden)

    def forward(self, messages: Messages) -> Tensor:
        own, sums = messages.own(), self.row(messages)
        if own.shape[1] > self.id_columns:
            sums = sums + own[:, self.id_columns :]
        codes = torch.addmm(self.inner_bias, sums.tanh(), self.inner).tanh()
        rebuilt = torch.addmm(
            self.outer_bias, codes, (self.inner if self.outer is None else self.outer).T
        ).tanh()
        return torch.cat([codes, rebuilt, own[:, : self.hidden + 1]], 1)

    def decoder(self, criterion: Loss, both_ways: bool) -> Decoder:
        """Scores a pair by the entry in its source's rebuilt row; or by the mean of that and its target's."""
        hidden, output = columns(self.k, self.hidden), columns(self.k + self.hidden, self.hidden + 1)
        views = [lambda states: with_one(hidden(states)), output]
        return Joined([Viewed(Dot(criterion), *views[::way]) for way in (1, -1)[: 1 + both_ways]])


class Gated(Layer):
    """GATE's item: a gate mixes the codes of its row and its text, and it attends to linked items' texts.

    Its input is the text's code. ``texts`` keeps those of all items, as of the last check.
    """

    def __init__(self, hidden: int, k: int, masking: float, texts: Embedding, links: Edges | None) -> None:
        super().__init__()
        self.row, self.width, self.links, self.texts = Row(0, hidden, masking=masking), hidden, links, texts
        self.inner, self.gate, self.outer = nn.Linear(hidden, k), nn.Linear(2 * k, k), nn.Linear(k, hidden)
        self.bilinear = glorot(k, k)

    def forward(self, messages: Messages) -> Tensor:
        of_row, of_text, nodes = self.inner(self.row(messages).tanh()).tanh(), messages.own(), messages.nodes
        codes = of_text.lerp(of_row, self.gate(torch.cat([of_row, of_text], 1)).sigmoid())
        states = self.outer(codes).tanh()
        if not self.links:
            return states
        linked = kernels(nodes).sample(self.links, nodes, MOST_LINKS, Key.of("links"))
        ((edges, rows),) = self.texts.neighbours(None, linked)
        weights = edges.softmax(dots(edges, codes @ self.bilinear, rows).tanh())
        return states + self.outer(pool(edges, weights, rows)).tanh()
