"""Parts that learn against each other, in turns."""

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from gaedist.models.decoders import Decoder, Product, Viewed, columns, perceptron
from gaedist.models.losses import Logistic, Pairs, with_gradient_of
from gaedist.models.noise import normal
from gaedist.models.regularisers import Encoded, Regulariser
from gaedist.ops import Key, kernels

GRADIENT_PENALTY = 10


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
        return of_codes - of_draws + GRADIENT_PENALTY * (slopes.norm(dim=1) - 1).relu().square()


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
        return codes, self.generator(normal(ids, width, key.then("seeds")))


class Duel(Decoder):
    """IRGAN's game. A state is a discriminator's code and then a generator's, which must be an opponent.

    The generator's softmax over a user's negatives stands for its draws, so its gradient needs no estimate.
    """

    is_product = True

    def __init__(self, width: int, temperature: float) -> None:
        super().__init__()
        self.judge, self.generator = (
            Viewed(Product(Logistic()), columns(first, width)) for first in (0, width)
        )
        self.temperature = temperature

    def forward(self, pairs: Pairs) -> Tensor:
        return self.judge(pairs)

    def user_vectors(self, codes: Tensor) -> Tensor:
        return self.judge.user_vectors(codes)

    def item_vectors(self, codes: Tensor) -> Tensor:
        return self.judge.item_vectors(codes)

    def loss(self, asked: Pairs, negatives: Pairs) -> tuple[Tensor, Tensor]:
        rivals, fooled = negatives.edges, softplus(self.judge(negatives))
        chances = rivals.softmax(self.generator(negatives) / self.temperature) * rivals.each_edge(
            asked.edges.degrees
        )
        loss = 2 * (softplus(-self.judge(asked)).sum() + chances.detach() @ fooled)
        return with_gradient_of(loss, -2 * chances @ fooled.detach()), loss.new_full(
            (), 4 * len(asked.places) * math.log(2)
        )
