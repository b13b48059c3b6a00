"""Factors whose prior mean, their anchor, is a code of the node's content."""

from functools import cached_property
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from gaedist.models.autoencoders import Stack, Weights
from gaedist.models.content import Content, OwnContent
from gaedist.models.embedding import Embedding, Layout
from gaedist.models.heads import EventHead, HistoryHead, RatingHead, TrainedHead
from gaedist.models.losses import with_gradient_of
from gaedist.models.network_head import NetworkHead
from gaedist.models.topics import topic_mixes
from gaedist.ops import Edges, Key
from gaedist.sampling import Batch, BlockSampler

NODES_AT_ONCE, SCORES_AT_ONCE = 8192, 2**24


class Coder(nn.Module):
    """Turns content into codes. All workers must call it together, each with the nodes that it owns."""

    follows_rows = False
    """Whether it goes on learning beside the rows."""
    is_centred = False
    """Whether the first codes' mean is taken off. Rows that all share a large part learn very slowly."""

    def pretraining(self) -> dict[str, int]:
        return {}

    def forward(self, rows: Edges, key: Key) -> Tensor:
        raise NotImplementedError


class Topics(Coder):
    def __init__(self, layout: Layout, columns: int, topics: int, passes: int) -> None:
        super().__init__()
        self.layout, self.sizes = layout, (columns, topics, passes)

    def forward(self, rows: Edges, key: Key) -> Tensor:
        return topic_mixes(self.layout, rows, *self.sizes, key)


class Autoencoded(Coder):
    """The innermost activations of a stack, times ``gain``.

    Args:
        steps: Of each stage of pretraining.
        tie: The weight of a code's squared distance from its row, in the units of ``Penalties``.
            Without one, the stack is frozen after pretraining.
    """

    is_centred = True

    def __init__(
        self, stack: Stack, steps: int, batch_nodes: int, tie: float | None, gain: float = 1
    ) -> None:
        super().__init__()
        self.stack, self.steps, self.batch_nodes, self.gain = stack, steps, batch_nodes, gain
        self.tie, self.follows_rows = tie or 0, tie is not None

    def pretraining(self) -> dict[str, int]:
        return dict.fromkeys(self.stack.stages(), self.steps) if self.steps else {}

    def forward(self, rows: Edges, key: Key) -> Tensor:
        runs = rows.spans([*range(0, len(rows.sources), NODES_AT_ONCE), len(rows.sources)])
        nothing = rows.span(0, 0)
        return self.gain * torch.cat(
            [self.stack(run) for run in [*self.stack.group.in_step(runs, nothing), nothing]]
        )


class Anchored(Embedding):
    """Its prior pulls a row towards its anchor, which is the node's code.

    Each worker codes the nodes that it owns. A node without training edges is served as its anchor.
    """

    mean_code: Tensor

    def anchor(self, content: Content, coder: Coder) -> Self:
        self.content, self.coder = content, coder
        self.anchors = Embedding(content.layout, self.nodes, self.table.width, scale=0, rate=0)
        self.register_buffer("mean_code", self.table.values.new_zeros(self.k))
        return self

    @cached_property
    def _own(self) -> OwnContent:
        owned = self.table.owned
        return self.content.of(range(min(owned.start, self.nodes), min(owned.stop, self.nodes)))

    @torch.no_grad()
    def start(self, key: Key) -> None:
        """Move the rows, which are small and random, to their anchors."""
        codes = self.coder(self._own.rows, key)
        if self.coder.is_centred:
            self.mean_code.copy_(self.table.group.sum(codes.sum(0)) / self.nodes)
        self._set_anchors(slice(len(codes)), codes)
        self.table.values += self.anchors.table.values
        self.table.changed()

    @torch.no_grad()
    def refresh(self, key: Key) -> None:
        rows, has_edges = self._own
        known = slice(len(has_edges))
        if self.coder.follows_rows:
            self._set_anchors(known, self.coder(rows, key))
        anchors = self.anchors.table.values[known] + self._ones
        self.table.values[known] = torch.where(has_edges, self.table.values[known], anchors)
        self.table.changed()

    def coder_loss(self, key: Key, pretraining: str | None) -> Tensor:
        """From a batch of nodes, scaled to all of them: the coder's objective, error and trivial error."""
        coder, device = self.coder, self._ones.device
        assert isinstance(coder, Autoencoded)
        rows, has_edges = self._own
        # Rows lie in hash order, so evenly spaced ones are a fair sample.
        batches = -(-self.nodes // coder.batch_nodes)
        first = (key.salted - self.table.owned.start) % batches
        batch = torch.arange(min(first, len(has_edges)), len(has_edges), batches, device=device)
        codes, objective, *errors = coder.stack.fit(rows.take(batch)[0], key, batches, pretraining)
        if not pretraining:
            self._set_anchors(batch, codes := coder.gain * codes)
            gaps = codes - self.mean_code - self.table.values[batch, : self.k]
            objective = objective + coder.tie * (gaps.square() * has_edges[batch]).sum()
        return batches * torch.stack([objective, *errors])

    def _set_anchors(self, positions: Tensor | slice, codes: Tensor) -> None:
        self.anchors.table.values[positions, : self.k] = codes.detach() - self.mean_code

    def _learn(self, rows: Tensor, gradients: Tensor, step: int | Tensor) -> Tensor:
        """The update pulls a row towards 0 for each step that has passed; this moves the goal."""
        pull = (step - self.state.clock[rows, :1]) * self._rules.decay
        return super()._learn(rows, gradients - pull * self.anchors.table.values[rows], step)


class Borrowing(Anchored):
    """An item without training edges is served as the mean of those whose codes are nearest to its own."""

    lenders = 20

    @torch.no_grad()
    def refresh(self, key: Key) -> None:
        table, codes = self.table, self.anchors.table
        lends = table.values.new_tensor(np.append(self.content.layout.has_edges("items"), 0)).bool()
        new = (~self._own.has_edges[:, 0]).nonzero()[:, 0]
        best = codes.values.new_full((len(new), self.lenders), -torch.inf)
        nearest = torch.full_like(best, -1, dtype=torch.int64)
        for first, block in codes.blocks():
            for run in torch.arange(len(new), device=new.device).split(max(SCORES_AT_ONCE // len(block), 1)):
                scores = normalize(codes.values[new[run]]) @ normalize(block).T
                scores, at = scores.masked_fill_(~lends[first : first + len(block)], -torch.inf).topk(
                    min(self.lenders, len(block))
                )
                best[run], kept = torch.cat([best[run], scores], 1).topk(self.lenders)
                nearest[run] = torch.cat([nearest[run], first + at], 1).gather(1, kept)
        rows, weights = self.rows_of(None, nearest.flatten().clamp(min=0)), best.isfinite()[:, :, None]
        table.values[new] = (rows.unflatten(0, best.shape) * weights).sum(1) / weights.sum(1).clamp(min=1)
        table.changed()


class Anchoring(TrainedHead):
    """Adds to another head the training of its ``Anchored`` tables' coders."""

    has_fixed_shapes = pretrains_on_edges = False
    coder_interval = 4
    """After pretraining, coders learn at one step in so many: such a step costs several plain ones."""

    def pretraining(self) -> dict[str, int]:
        return {
            stage: steps for each in self._anchored() for stage, steps in each.coder.pretraining().items()
        }

    def begin(self, sampler: BlockSampler, pretraining: str | None, step: int) -> None:
        self._stage, self._step, self._share = pretraining, step, self.asked_share / sampler.steps_per_epoch
        self._interval = 1 if pretraining else self.coder_interval
        self._learners = [each for each in self._anchored() if pretraining or each.coder.follows_rows]
        for each in self.embeddings().values():
            if isinstance(each, Weights):
                each.interval = self._interval
            elif isinstance(each, Anchored) and not pretraining and not step:
                each.start(sampler.key.then("codes"))

    def loss(self, batch: Batch) -> tuple[Tensor, Tensor]:
        self._step += 1
        learners = [] if self._step % self._interval else self._learners
        losses = [each.coder_loss(batch.key.then(each.content.side), self._stage) for each in learners]
        if not losses:
            return super().loss(batch)
        objective, *errors = self._share * torch.stack(losses).sum(0)
        error, trivial_error = [each.detach() for each in errors] if self._stage else super().loss(batch)
        return with_gradient_of(error, objective), trivial_error

    def refresh(self, sampler: BlockSampler) -> None:
        if not self._stage:
            for each in self._anchored():
                each.refresh(sampler.key.then("codes"))
            super().refresh(sampler)

    def _anchored(self) -> list[Anchored]:
        return [each for each in self.embeddings().values() if isinstance(each, Anchored)]


class AnchoredRatings(Anchoring, RatingHead):
    pass


class AnchoredHistory(Anchoring, HistoryHead):
    pass


class AnchoredEvents(Anchoring, EventHead):
    zero_weight = 0.01


class AnchoredNetwork(Anchoring, NetworkHead):
    pass
