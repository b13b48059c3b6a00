"""L0 gates: Louizos, Welling and Kingma, Learning Sparse Neural Networks through L0 Regularization (2018)."""

import math

import torch
from torch import Tensor

from gaedist.models.embedding import Embedding, Layout, Prior
from gaedist.ops import Key, kernels
from gaedist.sampling import Side

TEMPERATURE = 2 / 3
OVERSHOOT = 0.1  # a gate's sigmoid is stretched past 0 and 1 by this much, so that it can reach both
LARGEST_LOGIT = math.log(100)
OPEN_SHIFT = TEMPERATURE * math.log(1 + 1 / OVERSHOOT)  # sigmoid(logit + this) = the chance of being open


class GatedEmbedding(Embedding):
    """Each row has several parts, and each part a gate that can close it.

    The table's last columns are the gates' logits. The rows that it hands out are gated, and lack those.

    Args:
        cost: Of a weight behind an open gate, as a squared error, once per pass over the data.
        dropout: About the share of the gates that are shut at first.
    """

    def __init__(
        self,
        layout: Layout,
        nodes: Side | int,
        parts: int,
        part_width: int,
        prior: Prior,
        cost: float,
        dropout: float,
        scale: float,
    ) -> None:
        super().__init__(layout, nodes, parts * part_width, ["bias"] * parts, prior, scale)
        self.parts, self._gate_cost = parts, cost * part_width
        self._first_logit = math.log((1 - dropout) / dropout) if dropout else math.inf
        self._free[self.k :] = 0  # the prior leaves the logits alone

    @property
    def logits(self) -> Tensor:
        """Of this owner's rows: (rows, parts)."""
        return self.table.values[:, self.k :]

    def initialise(self, key: Key) -> None:
        super().initialise(key)
        self.logits.fill_(self._first_logit).clamp_(-LARGEST_LOGIT, LARGEST_LOGIT)

    def forward(self, key: Key | None, *ids: Tensor) -> tuple[Tensor, list[Tensor]]:
        rows, positions = super().forward(key, *ids)
        return rows if key is None else self._through_gates(rows, TEMPERATURE), positions

    def prepare(self, rate: float | Tensor, share: float, error: Tensor) -> None:
        super().prepare(rate, share, error)
        self._step_cost = self._gate_cost * share / 2  # the loop halves the loss

    def _is_served_as_stored(self) -> bool:
        return False

    def _served_rows(self, block: slice) -> Tensor:
        return self._through_gates(self.table.values[block], temperature=1)

    def _through_gates(self, rows: Tensor, temperature: float) -> Tensor:
        weights, logits = rows.split([self.k, self.parts], 1)
        gates = ((logits / temperature).sigmoid() * (1 + 2 * OVERSHOOT) - OVERSHOOT).clamp(0, 1)
        return (weights.unflatten(1, (self.parts, -1)) * gates[:, :, None]).flatten(1)

    def _draw(self, rows: Tensor) -> Tensor:
        drawn, ids = super()._draw(rows), rows + self.table.owned.start
        drawn[:, self.k :] += kernels(rows).uniform(ids, self.parts, self._key.then("gates")).logit_()
        return drawn

    def _learn(self, rows: Tensor, gradients: Tensor, step: int | Tensor) -> Tensor:
        """Adds the slope of the gates' expected cost, for all steps since each row last learned."""
        is_open, passed = torch.sigmoid(self.logits[rows] + OPEN_SHIFT), step - self.state.clock[rows, :1]
        gradients[:, self.k :] += passed * self._step_cost * is_open * (1 - is_open)
        sums = super()._learn(rows, gradients, step)
        self.logits[rows] = self.logits[rows].clamp(-LARGEST_LOGIT, LARGEST_LOGIT)
        return sums
