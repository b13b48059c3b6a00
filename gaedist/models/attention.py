"""Attention over a node's edges."""

import torch
from torch import Tensor, nn

from gaedist.ops import Edges, rectified_dots


class NeighbourAttention(nn.Module):
    """For each head, a softmax over a source's edges of a two-layer perceptron on both their ends.

    The neighbour's row enters the hidden layer as it is: the matrix that made it can learn that step too.
    ``gain`` makes up for rows that are far smaller than 1.
    """

    def __init__(self, heads: int, width: int, gain: float = 1) -> None:
        super().__init__()
        self.hidden, self.output, self.gain = glorot(heads, width, width), glorot(heads, 1, width), gain
        self.bias = nn.Parameter(torch.zeros(heads, 1, width))

    def forward(self, edges: Edges, own: Tensor, rows: Tensor) -> Tensor:
        """``own`` is (heads, sources, width), and ``edges`` has each source once for each head."""
        shifts, codes = own @ self.hidden + self.bias / self.gain, (self.gain * self.output).expand_as(own)
        return edges.softmax(rectified_dots(edges, shifts.flatten(0, 1), codes.flatten(0, 1), rows))


def glorot(*shape: int) -> nn.Parameter:
    """A matrix, or a stack of them."""
    bound = (6 / (shape[-2] + shape[-1])) ** 0.5
    return nn.Parameter(torch.empty(shape).uniform_(-bound, bound))
