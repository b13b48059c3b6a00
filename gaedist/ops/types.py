"""What the kernels take."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import torch
from torch import Tensor

from gaedist.ops.random import SPAN, Key

FEW_EDGES = 4096  # for which launching a kernel takes longer than its work


class Edges(NamedTuple):
    """Edges grouped by source (CSR). Within a source, targets ascend."""

    sources: Tensor  # int64 (sources,): global rows
    offsets: Tensor  # int64 (sources + 1,), from 0
    targets: Tensor  # int32 (edges,)
    values: Tensor  # float32 (edges,): ratings, or 1

    @classmethod
    def of(cls, sources: Tensor, degrees: Tensor, targets: Tensor, values: Tensor) -> "Edges":
        return cls(sources, torch.cat([degrees.new_zeros(1), degrees.cumsum(0)]), targets, values)

    def keys(self) -> Tensor:
        """An ascending int64 for each edge, equal where source position and target are."""
        return self.owners << 32 | self.targets

    def global_keys(self) -> Tensor:
        """The same for the sources' global rows. They ascend if the sources do."""
        return self.sources[self.owners] << 32 | self.targets

    @property
    def degrees(self) -> Tensor:
        return self.offsets.diff()

    @property
    def owners(self) -> Tensor:
        """For each edge, the position of its source."""
        return torch.repeat_interleave(self.degrees, output_size=len(self.targets))

    def each_edge(self, values: Tensor) -> Tensor:
        """For each edge, its source's value; 0 in any spare room past the last offset."""
        if values.is_cpu and int(self.offsets[-1]) == len(self.targets):
            return values.repeat_interleave(self.degrees, output_size=len(self.targets))
        numbers = torch.arange(len(self.targets), device=values.device)
        owners = torch.searchsorted(self.offsets[1:], numbers, right=True)
        return torch.cat([values, values.new_zeros(1)])[owners]

    def each_source(self, values: Tensor, reduction: str = "sum") -> Tensor:
        """For each source, the sum or the ``max`` of its edges' values."""
        return torch.segment_reduce(values, reduction, offsets=self.offsets, unsafe=True)

    def softmax(self, logits: Tensor) -> Tensor:
        """Over each source's edges."""
        weights = (logits - self.each_edge(self.each_source(logits.detach(), "max"))).exp()
        return weights / self.each_edge(self.each_source(weights))

    def places(self) -> Tensor:
        """Each edge's position among those of its source."""
        return torch.arange(len(self.targets), device=self.offsets.device) - self.each_edge(self.offsets[:-1])

    def to_themselves(self) -> "Edges":
        """An edge from each source to the target with its own row."""
        offsets = torch.arange(len(self.offsets), device=self.offsets.device)
        return Edges(self.sources, offsets, self.sources.int(), self.values.new_ones(len(self.sources)))

    def hashes(self, key: Key) -> Tensor:
        """An int64 for each edge, from the global rows of its ends."""
        return (
            key.hash(self.sources).repeat_interleave(self.degrees, output_size=len(self.targets))
            ^ self.targets
        )

    def emptied(self) -> "Edges":
        """The same sources without edges."""
        return Edges(self.sources, torch.zeros_like(self.offsets), self.targets[:0], self.values[:0])

    def without(self, hidden: Tensor) -> "Edges":
        """``hidden`` is a mask over the edges, of one byte each."""
        from gaedist.ops.backends import kernels  # which import this module

        if len(self.targets) <= FEW_EDGES and hidden.is_cpu:
            kept = (hidden == 0).nonzero()[:, 0]
            columns = (each.index_select(0, kept) for each in self[2:])
            return Edges(self.sources, torch.searchsorted(kept, self.offsets), *columns)
        everything = self.offsets.new_full((len(self.sources), 2), SPAN)
        return kernels(hidden).divide(self, hidden.view(torch.uint8), everything, Key(0))[0]

    def overlaid(self, newer: "Edges") -> "Edges":
        """With other edges of the same sources. Where both have a pair, the newer value counts."""
        keys, order = torch.cat([newer.keys(), self.keys()]).sort(stable=True)
        is_first = keys.diff(prepend=keys.new_full((1,), -1)) != 0
        keys, values = keys[is_first], torch.cat([newer.values, self.values])[order[is_first]]
        offsets = torch.searchsorted(keys, torch.arange(len(self.offsets), device=keys.device) << 32)
        return Edges(self.sources, offsets, keys.int(), values)

    def span(self, first: int, last: int) -> "Edges":
        """The sources at positions ``first`` up to ``last``, with their edges."""
        return self if (first, last) == (0, self.sources.shape[0]) else next(self.spans([first, last]))

    def spans(self, cuts: list[int]) -> Iterator["Edges"]:
        """The runs between ascending positions. The device is asked once for all of them."""
        for (first, last), (begin, end) in zip(
            pairwise(cuts), pairwise(self.offsets[cuts].tolist()), strict=True
        ):
            offsets = self.offsets[first : last + 1] - begin
            yield Edges(self.sources[first:last], offsets, self.targets[begin:end], self.values[begin:end])

    def take(self, positions: Tensor, room: int | None = None) -> tuple["Edges", Tensor]:
        """The sources at these positions with their edges, and where those edges lie now.

        With ``room``, an upper bound, no size is asked of the device. The last source then fills it with
        edges of value 0.
        """
        starts = self.offsets[positions]
        degrees = self.offsets[positions + 1] - starts
        offsets = torch.cat([degrees.new_zeros(1), degrees.cumsum(0)])
        count = int(offsets[-1]) if room is None else room
        numbers = torch.arange(count, device=positions.device)
        if room is None:
            taken = (starts - offsets[:-1]).repeat_interleave(degrees, output_size=count).add_(numbers)
            return Edges(self.sources[positions], offsets, self.targets[taken], self.values[taken]), taken
        is_real, owners = numbers < offsets[-1], torch.searchsorted(offsets[1:-1], numbers, right=True)
        taken = ((starts - offsets[:-1])[owners] + numbers) * is_real
        offsets[-1:].fill_(room)
        return Edges(
            self.sources[positions], offsets, self.targets[taken], self.values[taken] * is_real
        ), taken


def search(ascending: Tensor, wanted: Tensor) -> tuple[Tensor, Tensor]:
    """Whether each wanted key is there, and where."""
    positions = torch.searchsorted(ascending, wanted)
    return torch.cat([ascending, ascending.new_full((1,), -1)])[positions] == wanted, positions


Known = tuple[Edges, Edges]
"""Two sets of edges with the same sources."""


class Rivals(NamedTuple):
    """Row ``r`` is item ``first + r * stride``. The rows are cut into equal runs, and a source meets one."""

    group_of: Tensor  # int64 (sources,): its run
    groups: int
    first: Any  # an int or, in a recorded step, a tensor
    stride: int


class RowState(NamedTuple):
    """Rows of a table, with what their optimiser remembers."""

    values: Tensor  # (rows, width)
    momentum: Tensor  # (rows, width)
    squares: Tensor  # (rows, width): decayed sum of squared gradients
    clock: Tensor  # (rows, 3): step of the last update; decayed sums of steps passed, and of updates

    @classmethod
    def fresh(cls, values: Tensor) -> "RowState":
        return cls(
            values, torch.zeros_like(values), torch.zeros_like(values), values.new_zeros(len(values), 3)
        )

    @classmethod
    def untrained(cls, values: Tensor) -> "RowState":
        """Rows that have no optimiser, and take no memory for one."""
        return cls.fresh(values.new_zeros(0, values.shape[1]))._replace(values=values)


class ColumnRules(NamedTuple):
    """How each column of a table learns. All have shape (width,)."""

    rate: Tensor  # learning rate
    decay: Tensor  # the prior's pull towards 0, per step
    damping: Tensor  # the prior's share of the mean squared gradient per step; positive
    noise: Tensor  # a row is drawn with variance noise / (mean squared gradient + damping)


MOMENTUM_DECAY = 0.8
SQUARES_DECAY = 0.99
SIGNS_PER_HASH = 32
