"""Terms that a head adds to its decoder's loss."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from gaedist.models.decoders import View, perceptron
from gaedist.models.losses import Pairs
from gaedist.models.noise import normal
from gaedist.ops import Key, kernels
from gaedist.sampling import SIDES, Batch, Side

GRADIENT_PENALTY = 10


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


class Critic(nn.Module):
    """Learns to tell codes from draws of a prior. In the other turns, both learn to look alike to it."""

    def __init__(self, width: int, hidden: int, is_wasserstein: bool = False) -> None:
        super().__init__()
        self.judge, self.is_wasserstein = perceptron(width, hidden, hidden, 1), is_wasserstein

    def forward(self, codes: Tensor, draws: Tensor, ids: Tensor, key: Key, is_own_turn: bool) -> Tensor:
        """The objective of each pair of a code and a draw."""
        of_codes, of_draws = self.judge(codes)[:, 0], self.judge(draws)[:, 0]
        if not self.is_wasserstein:
            return 2 * (softplus(of_codes) + softplus(-of_draws) if is_own_turn else softplus(-of_codes))
        if not is_own_turn:
            return of_draws - of_codes
        between = codes.lerp(draws, kernels(ids).uniform(ids, 1, key)).detach().requires_grad_()
        (slopes,) = torch.autograd.grad(self.judge(between).sum(), between, create_graph=True)
        return of_codes - of_draws + GRADIENT_PENALTY * (slopes.norm(dim=1) - 1).square()


class Adversarial(Regulariser):
    """Pushes the states' first ``width`` columns towards a standard normal distribution.

    It must be among the head's opponents.
    """

    def __init__(self, weight: float, width: int, hidden: int) -> None:
        super().__init__()
        self.weight, self.width, self.critic = weight, width, Critic(width, hidden)

    def forward(self, encoded: Encoded) -> Tensor:
        terms = []
        for ids, states, weights, key in encoded.nodes():
            draws = normal(ids, self.width, key.then("prior"))
            terms.append(
                self.critic(states[:, : self.width], draws, ids, key, encoded.is_opponents_turn) @ weights
            )
        return self.weight * torch.stack(terms).sum()


class WalkCoder(Regulariser):
    """An LSTM autoencoder of the batch's walks, whose codes a critic compares with a generator's.

    The critic must be among the head's opponents.
    """

    def __init__(self, width: int, critic_weight: float) -> None:
        super().__init__()
        self.encoder, self.decoder = (
            nn.LSTM(width, width, batch_first=True),
            nn.LSTM(2 * width, width, batch_first=True),
        )
        self.output, self.generator = nn.Linear(width, width), perceptron(width, width, width)
        self.critic, self.critic_weight = Critic(width, width, is_wasserstein=True), critic_weight

    def forward(self, encoded: Encoded) -> Tensor:
        walks, key, states = encoded.batch.walks, encoded.batch.key, encoded.asked.items
        assert walks
        visited, decoys = (nn.functional.embedding(encoded.places[each], states) for each in walks[:2])
        codes, draws = self.codes_and_draws(visited, walks.ids, key)
        game = self.critic(codes, draws, walks.ids, key.then("between"), encoded.is_opponents_turn).sum()
        if encoded.is_opponents_turn:
            return game
        # Each step gets the code and the node before; the first, only the code.
        before = nn.functional.pad(visited[:, :-1], (0, 0, 1, 0))
        guesses = self.output(self.decoder(torch.cat([before, codes[:, None].expand_as(before)], 2))[0])
        guesses = guesses * states.shape[1] ** 0.5  # rows have length 1
        gaps = (guesses @ decoys.mT).logsumexp(2) - (guesses * visited).sum(2)
        return 2 * softplus(gaps).sum() + self.critic_weight * game

    def codes_and_draws(self, visited: Tensor, ids: Tensor, key: Key) -> tuple[Tensor, Tensor]:
        width = visited.shape[2]
        codes = self.encoder(visited * width**0.5)[0][:, -1]
        return codes, self.generator(normal(ids, width, key.then("seeds"))).tanh()
