"""A learned row for each node, under a Gaussian prior."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from gaedist.graph import Graph
from gaedist.ops import ColumnRules, Edges, Key, RowState, kernels, read_as_bfloat16
from gaedist.parallel.group import Group
from gaedist.parallel.table import Table, TableSettings
from gaedist.sampling import Side

GRAM_SAMPLE_ROWS = 8192
MOST_CANDIDATES = 32_768
PRIOR_MEMORY = 0.95


class Layout(NamedTuple):
    """What a model is built for."""

    graph: Graph
    group: Group
    tables: TableSettings
    uses_validation_edges: bool = False  # for training

    def has_edges(self, side: Side) -> np.ndarray:
        """A mask of the nodes that training can learn from."""
        if self.uses_validation_edges or side == "users":
            return self.graph.nodes(side).has_edges()
        return self.graph.item_degrees() > 0


class Prior(NamedTuple):
    strength: float
    """λ. It counts once per row and pass over the data."""
    learned: bool = False
    """If so, each column's precision follows its rows' sizes, rows are drawn from their approximate
    posterior in training, and λ = 1 gives the evidence lower bound."""
    temperature: float = 0
    """Of a fixed prior: rows are drawn with this share of their posterior's variance."""


class Neighbours(NamedTuple):
    """Edges whose targets are positions in ``rows``."""

    edges: Edges
    rows: Tensor


class Embedding(nn.Module):
    """Has one row more than there are nodes: all unknown nodes share it, and it never learns.

    Columns are ``k`` factors, then the ``extra`` ones: a constant 1 or a bias.
    With a ``rate`` of 0 it has no optimiser, and only keeps what its head writes into it.
    ``nodes`` is a node set, or the number of rows that stand for something else.
    ``unit`` rows are handed out at length 1.
    """

    spread: Tensor  # (width,): a moving average of the rows' mean square, variance included

    def __init__(
        self,
        layout: Layout,
        nodes: Side | int,
        k: int,
        extra: Sequence[Literal["one", "bias"]] = (),
        prior: Prior = Prior(0),  # noqa: B008
        scale: float = 0.1,
        rate: float = 1,
        meets_every_batch: bool = True,
        unit: bool = False,
    ) -> None:
        super().__init__()
        self.stands_for: str | None = nodes if isinstance(nodes, str) else None
        self.nodes = layout.graph.nodes(nodes).count if isinstance(nodes, str) else nodes
        self.prior, self.k, self.learns, self.unit = prior, k, rate > 0, unit
        self.is_small = meets_every_batch and self.nodes <= layout.tables.small_rows
        replicated = {"auto": self.is_small, "replicated": True, "sharded": False}[layout.tables.placement]
        self.table = Table(self.nodes + 1, k + len(extra), layout.group, replicated)
        self._ones = self._columns([0] * k + [kind == "one" for kind in extra])
        self._scales = self._columns([scale] * k + [0] * len(extra))
        self._free = 1 - self._ones
        self._rates, self._is_rounded = rate * self._free, layout.tables.precision == "bfloat16"
        self.register_buffer(
            "spread", self._columns([scale**2] * k + [1 if kind == "one" else 0.1 for kind in extra])
        )
        self.state = RowState.untrained(self.table.values)
        self._gram: Tensor | None = None
        self._units: _Units | None = None
        self.is_behind: Tensor | None = None
        """A mask of this owner's rows that start from nothing, if the others have been trained."""
        self._served: tuple[int, Table] | None = None

    @property
    def served(self) -> Table:
        """The rows for inference. All workers must ask together."""
        if self._is_served_as_stored():
            return self.table
        if self._served is None or self._served[0] != self.table.version:
            with torch.no_grad():
                width = self._served_rows(slice(0, 0)).shape[1]
                table = Table(self.table.count, width, self.table.group, self.table.replicated)
                for block in table.group.in_step(table.owned_blocks(), slice(0, 0)):
                    table.values[block] = self._served_rows(block)
            self._served = self.table.version, table
        return self._served[1]

    def mean_square(self) -> Tensor:
        """Of each column of the rows that are handed out."""
        return self.spread

    def initialise(self, key: Key) -> None:
        """Random signs, which do not depend on who owns a row."""
        table, zeros = self.table, torch.zeros_like(self._ones)
        rules = ColumnRules(zeros, zeros, damping=zeros + 1, noise=self._scales.square())
        for block in table.owned_blocks():
            blank = RowState.fresh(torch.zeros_like(table.values[block]))
            rows = torch.arange(len(blank.values), device=zeros.device)
            table.values[block] = kernels(zeros).draw(
                blank, rows, table.owned.start + block.start, rules, key
            )
            table.values[block] += self._ones
        if self.nodes in table.owned:
            table.values[-1] = self._ones
        table.changed()

    def blank(self) -> None:
        """Give all nodes the row of an unknown one."""
        self.table.values[:] = self._ones
        self.table.changed()

    def forward(self, key: Key | None, *ids: Tensor) -> tuple[Tensor, list[Tensor]]:
        """Rows, and each id's position among them. With a key, they are drawn for a training step."""
        if key is None:
            return self.served.lookup(*(each.clamp(max=self.nodes) for each in ids))
        self._key = key
        rows, positions = self.table.borrow(self._draw, *ids)
        self._units = _Units.of(rows) if self.unit else None
        if self._is_rounded:
            read_as_bfloat16(rows)
        return rows, positions

    def rows_of(self, key: Key | None, nodes: Tensor) -> Tensor:
        rows, (positions,) = self(key, nodes.int())
        return rows.index_select(0, positions)

    def bring_up_to_date(self) -> None:
        """Before inference, for rows that follow from other weights. All workers must call it together."""

    def neighbours(self, key: Key | None, *edge_sets: Edges) -> list[Neighbours]:
        rows, positions = self.forward(key, *(edges.targets for edges in edge_sets))
        return [
            Neighbours(edges._replace(targets=at), rows)
            for edges, at in zip(edge_sets, positions, strict=True)
        ]

    def candidates(self, key: Key) -> tuple[Tensor, Any, int]:
        """The nodes that a step compares with, the first of them, and their spacing: all of a small table.

        The last may be the unknown one, since their number must not depend on the step.
        """
        stride = 1 if self.is_small else -(-self.nodes // MOST_CANDIDATES)
        nodes = torch.arange(0, self.nodes, stride, device=self._ones.device) + (first := key.salted % stride)
        return nodes.clamp(max=self.nodes).int(), first, stride

    def gram(self) -> Tensor:
        """V'V over all rows, for a training step. A large table estimates it from a sample."""
        if self.is_small:
            rows = self._ranked(slice(None))
        else:
            rows = self._ranked(sample := self._sample()) * (sample >= 0)[:, None]
        self._gram = self.table.group.sum(rows.T @ rows * self._stride()).requires_grad_()
        return self._gram

    def prepare(self, rate: float | Tensor, share: float, error: Tensor) -> None:
        """Set the rules of a step that sees this ``share`` of the data, at this mean squared error."""
        pull, rates = self._free * (self.prior.strength * share), rate * self._rates
        if not self.prior.learned:
            noise = self._free * (self.prior.temperature * share) * error.square()
            self._rules = ColumnRules(rates, pull, error * pull + 1e-12, noise)
            return
        # A squared gradient is about the error times the curvature, which is what a posterior needs.
        pull = pull * error
        decay = pull / self.spread
        self._rules = ColumnRules(rates, decay, damping=error * decay + 1e-12, noise=pull * error)

    def update(self, step: int | Tensor) -> Tensor:
        """Learn from the step's gradients. Returns sums for ``observe``, to be added up over workers."""
        if self._units:
            self._units.pass_back()
            self._units = None
        rows, gradients = self._rows_to_update(*self.table.collect())
        if self._gram is not None:
            assert self._gram.grad is not None
            slope, self._gram = self.table.group.sum(self._gram.grad), None
            if self.is_small:
                gradients.addmm_(self._ranked(slice(None)), slope + slope.T)
            else:  # a row makes up for the steps that it missed
                gradients.addmm_(self._ranked(rows) * (step - self.state.clock[rows, :1]), slope + slope.T)
        return self._learn(rows, gradients, step)

    def observe(self, sums: Tensor) -> None:
        if self.prior.learned:
            mean_square = torch.where(sums[-1] > 0, sums[:-1] / sums[-1], self.spread)
            self.spread.lerp_(mean_square.clamp(min=1e-6), 1 - PRIOR_MEMORY)

    def _rows_to_update(self, rows: Tensor, gradients: Tensor) -> tuple[Tensor, Tensor]:
        """All of a small table; of a large one, those with a gradient and the sample. Others become -1."""
        if self.is_small:
            if len(rows) == len(self.table.owned):
                return rows, gradients
            every = torch.arange(len(self.table.owned), device=rows.device)
            return every, torch.zeros_like(self.table.values).index_copy_(0, rows, gradients)
        rows_that_move = torch.where(torch.linalg.vector_norm(gradients, dim=1) != 0, rows, -1)
        if self._gram is None:
            return rows_that_move, gradients
        sample = self._sample()
        is_among = (
            torch.cat([rows_that_move, rows.new_full((1,), -1)])[torch.searchsorted(rows, sample)] == sample
        )
        idle = gradients.new_zeros(len(sample), self.table.width)
        return torch.cat([rows_that_move, sample.masked_fill(is_among, -1)]), torch.cat([gradients, idle])

    def _is_served_as_stored(self) -> bool:
        return not self.unit

    def _served_rows(self, block: slice) -> Tensor:
        return self._handed_out(self.table.values[block])

    def _handed_out(self, rows: Tensor) -> Tensor:
        return rows * _to_unit_length(rows) if self.unit else rows

    def _draw(self, rows: Tensor) -> Tensor:
        return kernels(rows).draw(self.state, rows, self.table.owned.start, self._rules, self._key)

    def _ranked(self, rows: Tensor | slice) -> Tensor:
        """These rows of this owner, as they count in ``gram``."""
        return self.table.values[rows]

    def _learn(self, rows: Tensor, gradients: Tensor, step: int | Tensor) -> Tensor:
        return kernels(gradients).update(self.state, rows, gradients, self._rules, step)

    def _stride(self) -> int:
        return 1 if self.is_small else -(-self.table.count // GRAM_SAMPLE_ROWS)

    def _sample(self) -> Tensor:
        """Positions of this owner's rows in the step's evenly spaced sample. Rows lie in hash order.

        The last may be -1, for none: the shape must not depend on the step.
        """
        owned, stride = self.table.owned, self._stride()
        sample = torch.arange(0, len(owned), stride, device=self._ones.device)
        sample = sample + (self._key.salted - owned.start) % stride
        return sample.masked_fill(sample >= len(owned), -1)

    def _columns(self, values: Sequence[float]) -> Tensor:
        return torch.tensor(values, dtype=torch.float32, device=self.table.values.device)


class _Units(NamedTuple):
    """Borrowed rows, normalised in place. Autograd would copy the table and its gradient several times."""

    rows: Tensor
    scales: Tensor

    @classmethod
    def of(cls, rows: Tensor) -> "_Units":
        rows.detach().mul_(scales := _to_unit_length(rows.detach()))
        return cls(rows, scales)

    def pass_back(self) -> None:
        """Turn their gradient into that of the rows as they were drawn."""
        units, gradient = self.rows.detach(), self.rows.grad
        assert gradient is not None
        along = torch.bmm(gradient[:, None], units[:, :, None])[:, 0]
        gradient.addcmul_(units, along, value=-1).mul_(self.scales)


def _to_unit_length(rows: Tensor) -> Tensor:
    return torch.linalg.vector_norm(rows, dim=1, keepdim=True).clamp(min=1e-3).reciprocal()
