"""A variational autoencoder of a user's row, with a softmax over the items."""

import math

import torch
from torch import Tensor, nn

from gaedist.models.embedding import Embedding, Neighbours
from gaedist.models.encoders import Evidence
from gaedist.models.heads import TrainedHead
from gaedist.models.noise import normal
from gaedist.ops import Edges, dots, pool
from gaedist.sampling import Batch, BlockSampler


class VariationalRow(nn.Module):
    """From a row of length 1 to a Gaussian of size ``k``, and on to the decoder's hidden layer and a 1."""

    def __init__(self, inputs: Embedding, k: int, dropout: float) -> None:
        super().__init__()
        self.inputs, self.dropout, self.bias = inputs, dropout, nn.Parameter(torch.zeros(inputs.k))
        self.inner, self.outer = nn.Linear(inputs.k, 2 * k), nn.Linear(k, inputs.k)

    def forward(self, evidence: Evidence) -> Tensor:
        return self.with_divergence(evidence)[0]

    def with_divergence(self, evidence: Evidence) -> tuple[Tensor, Tensor]:
        """The codes, and each one's KL divergence from the standard normal distribution."""
        ((edges, rows),), key = (
            self.inputs.neighbours(evidence.key_for("inputs"), evidence.seen),
            evidence.key,
        )
        scales = (edges.degrees.clamp(min=1) * (1 - self.dropout if key else 1)).rsqrt()
        hidden = torch.addcmul(self.bias, pool(edges, torch.ones_like(edges.values), rows), scales[:, None])
        codes, log_variances = self.inner(hidden.tanh()).chunk(2, 1)
        divergences = (codes.square() + log_variances.exp() - log_variances - 1).sum(1) / 2
        if key:
            noise = normal(edges.sources, codes.shape[1], key.then("code"))
            codes = torch.addcmul(codes, noise, (log_variances / 2).exp())
        return nn.functional.pad(self.outer(codes).tanh(), (0, 1), value=1.0), divergences


class MultinomialHead(TrainedHead):
    """The asked edges are those that dropout takes from the input. The seen ones are reconstructed too."""

    task = "ranking"
    encoder: VariationalRow

    def __init__(self, encoder: VariationalRow, items: Embedding, beta: float, anneal_epochs: float) -> None:
        super().__init__(encoder, items, encoder.dropout, fanout=2**31)
        self.beta, self.anneal_epochs = beta, anneal_epochs

    def begin(self, sampler: BlockSampler, pretraining: str | None, step: int) -> None:
        self._step, self._anneal_steps = step, self.anneal_epochs * sampler.steps_per_epoch

    def loss(self, batch: Batch) -> tuple[Tensor, Tensor]:
        seen, asked, key = batch.seen, batch.asked, batch.key
        candidates, _, stride = self.items.candidates(key)
        rows, (*places, at) = self.items(key, seen.targets, asked.targets, candidates)
        targets = [edges._replace(targets=each) for edges, each in zip((seen, asked), places, strict=True)]
        evidence = Evidence(seen, Neighbours(targets[0], rows), self.items.mean_square(), key)
        codes, divergences = self.encoder.with_divergence(evidence)
        offsets = torch.where(candidates < self.items.nodes, math.log(stride), -1e4)
        norms = torch.addmm(offsets, codes, rows.index_select(0, at).T).logsumexp(1)

        def surprise(edges: Edges) -> Tensor:
            gaps = edges.each_edge(norms) - dots(edges, codes, rows)
            return (gaps if stride == 1 else nn.functional.softplus(gaps)).sum()  # a sample lacks the target

        self._step += 1
        beta = self.beta * min(self._step / self._anneal_steps, 1)
        loss = 2 * (sum(map(surprise, targets)) + beta * divergences.sum())
        edges = len(seen.targets) + len(asked.targets)
        return loss, loss.new_full((), 2 * edges * math.log(self.items.nodes + 1))
