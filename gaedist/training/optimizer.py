"""One step of learning for a head: Adam on its tables and on its dense weights."""

from typing import NamedTuple

import torch
from torch import Tensor

from gaedist.models import Embedding, TrainedHead
from gaedist.ops import ColumnRules, RowState, kernels
from gaedist.sampling import Batch, BlockSampler
from gaedist.training.replay import Replay

ERROR_MEMORY = 0.9
HEAD_START = 300
"""Updates credited to a row that is behind. Its n-th stride is then √(1 + this / n) times as long."""


class _Turn(NamedTuple):
    """What sits some steps out."""

    resting: list[Embedding]
    learns: Tensor | None  # 1 or 0 for each dense weight, unless all learn

    @classmethod
    def of(cls, head: TrainedHead, is_opponents: bool, flat: Tensor) -> "_Turn":
        frozen, opponents = (
            {part for module in modules for part in (*module.modules(), *module.parameters())}
            for modules in (head.frozen, head.opponents)
        )

        def rests(part: object) -> bool:
            return part in frozen or (part in opponents) != is_opponents

        masks = [flat.new_full((each.numel(),), not rests(each)) for each in head.parameters()]
        has_resting = any(map(rests, head.parameters()))
        return cls([*filter(rests, head.embeddings().values())], torch.cat(masks) if has_resting else None)


class Optimizer:
    """The dense weights become one row of a table, so that one kernel and one all-reduce serve all."""

    def __init__(self, head: TrainedHead, sampler: BlockSampler) -> None:
        self.head, self.group = head, (group := sampler.group)
        self._share = head.asked_share / sampler.steps_per_epoch
        self._embeddings = [each for each in head.embeddings().values() if each.learns]
        for embedding in self._embeddings:
            embedding.state = RowState.fresh(embedding.table.values)
            if embedding.is_behind is not None:
                embedding.state.clock[:, 2] = HEAD_START * embedding.is_behind

        weights = list(head.parameters())
        sizes = [weight.numel() for weight in weights]
        flat = torch.cat(
            [torch.zeros(0, device=group.device), *(weight.detach().flatten() for weight in weights)]
        )
        self._dense, self._gradient = RowState.fresh(flat[None]), torch.zeros_like(flat)
        for weight, values, gradient in zip(
            weights, flat.split(sizes), self._gradient.split(sizes), strict=True
        ):
            weight.data, weight.grad = values.view_as(weight), gradient.view_as(weight)
        self._rules = ColumnRules(
            *flat.new_tensor([head.dense_rate, 0, head.dense_damping, 0])[:, None].repeat(1, len(flat))
        )
        self._turns = [
            _Turn.of(head, is_opponents, flat) for is_opponents in (False, True)[: 1 + bool(head.opponents)]
        ]
        self._turn = self._turns[0]
        self._losses = flat.new_ones(2)  # moving sums: the head's, and that of scoring everything 0
        self._only_row = flat.new_zeros(1, dtype=torch.int64)

        # Sharded tables make shapes that depend on the batch, and messages to other workers are not recorded.
        is_fixed = head.has_fixed_shapes and all(each.table.replicated for each in self._embeddings)
        self._replay = None
        if is_fixed and group.size == 1 and flat.is_cuda and hasattr(kernels(flat), "copy_edges"):
            self._replay = Replay(self._learn, sampler.graph.users.count, group.device)

    @property
    def error(self) -> Tensor:
        """The recent training loss, relative to scoring everything 0."""
        return torch.div(*(self._losses + 1e-3))

    def state(self) -> dict[str, Tensor]:
        """What a checkpoint needs beside the head's own tensors."""
        state = {**self._dense._asdict(), "losses": self._losses}
        return {f"optimizer.{name}": tensor for name, tensor in state.items() if name != "values"}

    def step(self, batch: Batch, step: int, rate: float) -> None:
        self._turn = self._turns[step % len(self._turns)]
        self.head.is_opponents_turn = self._turn is not self._turns[0]
        (self._replay or self._learn)(batch, step, rate)
        for embedding in self._embeddings:
            embedding.table.changed()

    def _learn(self, batch: Batch, step: int | Tensor, rate: float | Tensor) -> None:
        error = self.error.clamp(1e-3, 1)
        for embedding in self._embeddings:
            embedding.prepare(rate, self._share, error)
        loss, trivial_loss = self.head.loss(batch)
        (loss / 2).backward()  # a gradient given to ``backward`` would make PyTorch import SymPy
        with torch.no_grad():
            for embedding in self._turn.resting:
                embedding.table.forgive()
            shared = [self._gradient, torch.stack([loss, trivial_loss])]
            used = [each for each in self._embeddings if each.table.is_lent]  # the others are frozen
            shared += [embedding.update(step) for embedding in used]
            gradient, losses, *sums = self.group.sum(torch.cat(shared)).split([len(each) for each in shared])
            for embedding, its_sums in zip(used, sums, strict=True):
                embedding.observe(its_sums)
            torch.add(losses, self._losses, alpha=ERROR_MEMORY, out=self._losses)
            rules = self._rules._replace(rate=self._rules.rate * rate)
            if self._turn.learns is not None:
                gradient, rules = (
                    gradient * self._turn.learns,
                    rules._replace(rate=rules.rate * self._turn.learns),
                )
            kernels(gradient).update(self._dense, self._only_row, gradient[None], rules, step)
            self._gradient.zero_()

    def release(self) -> None:
        self._replay = None
        for embedding in self._embeddings:
            embedding.state = RowState.untrained(embedding.table.values)
