"""Terms that a head adds to its decoder's loss."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from gaedist.models.decoders import View
from gaedist.models.losses import Pairs
from gaedist.ops import Key
from gaedist.sampling import SIDES, Batch, Side


class Nodes(NamedTuple):
    ids: Tensor
    states: Tensor
    weights: Tensor  # over an epoch and all workers, a node's add up to the share of edges that is asked
    key: Key


class Encoded(NamedTuple):
    """A batch that has been through the network."""

    batch: Batch
    asked: Pairs
    negatives: Pairs
    places: Tensor  # by global row: the position of each of the batch's items among their states
    item_degrees: Tensor
    asked_share: float
    is_opponents_turn: bool

    def nodes(self, sides: Sequence[Side] = SIDES) -> Iterator[Nodes]:
        """For terms that count once for each node. A user asks once an epoch; an item is met once an edge."""
        asked, key = self.asked, self.batch.key
        if "users" in sides:
            weights = asked.users.new_full((len(asked.users),), self.asked_share)
            yield Nodes(asked.edges.sources, asked.users, weights, key.then("users"))
        if "items" in sides and (items := self.batch.nodes.get("items")) is not None:
            counts = torch.bincount(asked.places, minlength=len(items))
            yield Nodes(items, asked.items, counts / self.item_degrees[items].clamp(min=1), key.then("items"))


class Regulariser(nn.Module):
    def forward(self, encoded: Encoded) -> Tensor:
        """A sum, in the units of ``gaedist.models.losses``."""
        raise NotImplementedError


class Costs(Regulariser):
    """For layers and inputs that put each node's own penalty into the last column of its state."""

    def __init__(self, *sides: Side) -> None:
        super().__init__()
        self.sides = sides or SIDES

    def forward(self, encoded: Encoded) -> Tensor:
        return torch.stack([each.states[:, -1] @ each.weights for each in encoded.nodes(self.sides)]).sum()


class Tie(Regulariser):
    """The squared distance between the ends of each asked edge."""

    def __init__(self, weight: float, view: View) -> None:
        super().__init__()
        self.weight, self.view = weight, view

    def forward(self, encoded: Encoded) -> Tensor:
        asked = encoded.asked
        users, items = asked._replace(users=self.view(asked.users), items=self.view(asked.items)).ends()
        return self.weight * (users - items).square().sum()
