"""Stacked autoencoders over sparse rows. Their noise is drawn, or averaged out in the loss."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor, nn

from gaedist.models.embedding import GRAM_SAMPLE_ROWS, Embedding, Layout, Prior
from gaedist.models.noise import masked
from gaedist.ops import Edges, Key, pool

MIDDLE = 0.5  # taken off activations before a product. That only shifts a bias, and learning is far quicker
LINEAR_SLOPE = 0.1  # makes the first codes about as small as factors
INNER_RATE = 0.2  # of the rows' learning rate, for weights that meet every input

Inputs = Edges | Tensor
"""Sparse rows for the first layer, and activations (nodes, width) for the others."""


class Penalties(NamedTuple):
    """Each weight is relative to the squared error of reconstruction, summed over all nodes."""

    decay: float
    noise: float = 0  # the chance that an input is masked
    contraction: float = 0
    sparsity: float = 0
    activity: float = 0.05  # the mean activation that ``sparsity`` asks for
    masking: float = 0  # like ``noise``, but drawn, and only for the first layer
    is_linear: bool = False


class Fit(NamedTuple):
    """Sums over a batch."""

    codes: Tensor
    objective: Tensor
    error: Tensor  # of reconstruction, noise included
    trivial_error: Tensor


class Weights(Embedding):
    """A matrix with a row for each input."""

    interval = 1
    """It learns at one step in so many, and counts only those."""

    def update(self, step: int | Tensor) -> Tensor:
        return super().update(step // self.interval)

    def prepare(self, rate: float | Tensor, share: float, error: Tensor) -> None:
        # An embedding's damping suits the gradients of ratings. It would drown these far smaller ones.
        super().prepare(rate, share, error)
        self._rules = self._rules._replace(damping=self._rules.decay.square() + 1e-12)

    def product(self, inputs: Inputs, key: Key | None) -> tuple[Callable[[Tensor, Tensor], Tensor], Tensor]:
        """A function that multiplies values, laid out like the inputs, by rows; and the rows."""
        if isinstance(inputs, Edges):
            ((edges, rows),) = self.neighbours(key, inputs)
            return partial(pool, edges), rows
        rows, _ = self(key, torch.arange(self.nodes, dtype=torch.int32, device=inputs.device))
        return torch.matmul, rows[: self.nodes]


class Autoencoder(nn.Module):
    """One layer: ``h = sigmoid(W x + b)`` and ``y = W2 h + b2``."""

    def __init__(self, layout: Layout, inputs: int, width: int, penalties: Penalties, is_first: bool) -> None:
        super().__init__()
        self.penalties = penalties
        weights = partial(
            Weights,
            layout,
            inputs,
            width,
            prior=Prior(penalties.decay),
            meets_every_batch=inputs <= GRAM_SAMPLE_ROWS,
        )
        # A first layer's rows have a length of about 1, however many inputs there are.
        self.encoder = weights(scale=1) if is_first else weights(scale=4 / inputs**0.5, rate=INNER_RATE)
        self.decoder = weights(["bias"], scale=0, rate=min(4 / inputs**0.5, INNER_RATE))
        self.bias = nn.Parameter(torch.zeros(width))

    def forward(self, inputs: Inputs) -> Tensor:
        """The activations, with frozen weights."""
        times, rows = self.encoder.product(inputs, None)
        return self.activate(times(_values(inputs)[1], rows) + self.bias.detach())[0]

    def activate(self, sums: Tensor) -> tuple[Tensor, Tensor]:
        """Activations and their slopes."""
        if self.penalties.is_linear:
            return LINEAR_SLOPE * sums + MIDDLE, torch.full_like(sums, LINEAR_SLOPE)
        hidden = sums.sigmoid()
        return hidden, hidden * (1 - hidden)

    def fit(self, inputs: Inputs, key: Key) -> Fit:
        (values, centred), noise = _values(inputs), self.penalties.noise
        times, rows = self.encoder.product(inputs, key)
        read = masked(inputs, self.penalties.masking, key) if isinstance(inputs, Edges) else centred
        hidden, slopes = self.activate(times(read, rows) + self.bias)
        extended = nn.functional.pad(hidden - MIDDLE, (0, 1), value=1)
        times_back, rows_back = self.decoder.product(inputs, key)
        # The squares of all outputs add up to h'(W2'W2)h, so only the inputs that are not 0 are visited.
        gram = self.decoder.gram()
        error = (
            (extended @ gram - 2 * times_back(centred, rows_back)) * extended
        ).sum() + centred.square().sum()
        if noise:
            variances = times(values.square() * (noise / (1 - noise)), rows.square())
            error = error + (slopes.square() * variances).sum(0) @ gram.diagonal()[:-1]
        objective = error
        if self.penalties.contraction:
            jacobian = slopes.square().sum(0) @ self.encoder.gram().diagonal()
            objective = objective + self.penalties.contraction * jacobian
        return Fit(hidden, objective, error, values.square().sum())


def _values(inputs: Inputs) -> tuple[Tensor, Tensor]:
    """As they are, and as they enter a product."""
    return (inputs.values, inputs.values) if isinstance(inputs, Edges) else (inputs, inputs - MIDDLE)


class Stack(nn.Module):
    """Each autoencoder reads the activations of the one before."""

    def __init__(self, layout: Layout, widths: Sequence[int], penalties: Penalties) -> None:
        """``widths`` begins with the number of inputs."""
        super().__init__()
        self.group, self.penalties = layout.group, penalties
        self.layers = [
            Autoencoder(layout, *sizes, penalties, is_first=not number)
            for number, sizes in enumerate(pairwise(widths))
        ]
        self.parts = nn.ModuleList(self.layers)

    def stages(self) -> dict[str, range]:
        """The layers that each stage of pretraining fits."""
        depth = len(self.layers)
        alone = {f"layer-{number + 1}": range(number, number + 1) for number in range(depth)}
        return alone | ({"stack": range(depth)} if depth > 1 else {})

    def forward(self, inputs: Inputs, depth: int | None = None) -> Inputs:
        for layer in self.layers[:depth]:
            inputs = layer(inputs)
        return inputs

    def fit(self, rows: Edges, key: Key, batches: int, stage: str | None = None) -> Fit:
        """On one of so many ``batches``. Without a stage of pretraining, all layers learn."""
        numbers = self.stages()[stage] if stage else range(len(self.layers))
        inputs, sums = self(rows, numbers.start), []
        for number in numbers:
            inputs, objective, *errors = self.layers[number].fit(inputs, key)
            if self.penalties.sparsity:
                objective = objective + self.penalties.sparsity / batches * self._divergence(inputs)
            sums.append(torch.stack([objective, *errors]))
        assert isinstance(inputs, Tensor)
        return Fit(inputs, *torch.stack(sums).sum(0))

    def _divergence(self, hidden: Tensor) -> Tensor:
        """This worker's part of the KL divergence of the batch's mean activations from the wanted one."""
        sums = self.group.sum_with_gradient(nn.functional.pad(hidden, (0, 1), value=1).sum(0))
        means, wanted = (sums[:-1] / sums[-1]).clamp(1e-6, 1 - 1e-6), self.penalties.activity
        divergence = wanted * (wanted / means).log() + (1 - wanted) * ((1 - wanted) / (1 - means)).log()
        return divergence.sum() / self.group.size
