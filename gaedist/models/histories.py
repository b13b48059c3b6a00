"""Attention over the items that a user has met."""

import torch
from torch import Tensor, nn

from gaedist.models.attention import NeighbourAttention
from gaedist.models.decoders import Pointwise
from gaedist.models.kinds import Clock
from gaedist.models.losses import Loss, Pairs, each_pair
from gaedist.models.networks import Layer, Messages
from gaedist.ops import Edges, Key, dots, kernels, pool

ABSENT = 3.0  # later than any time


class History(Layer):
    """Up to ``length`` of the user's items, each as ``k`` columns from ``first`` on and then its time.

    If edges carry times they are the latest ones, and else a sample. An empty place has the time ``ABSENT``.
    """

    def __init__(self, first: int, k: int, length: int, has_times: bool) -> None:
        super().__init__()
        self.first, self.k, self.length, self.has_times = first, k, length, has_times
        self.width = length * (k + 1)

    def forward(self, messages: Messages) -> Tensor:
        hop, edges = messages.hop, messages.hop.edges
        if self.has_times:
            hop = hop.without(
                kernels(edges.values).beyond_first(edges.offsets, ABSENT - edges.values, self.length)
            )
        else:
            hop = hop.thinned(self.length, messages.key or Key.of("history"))
        edges, rows = (
            hop.edges,
            messages.other_rows[:, self.first : self.first + self.k].index_select(0, hop.others),
        )
        empty, times = (
            rows.new_zeros(len(edges.sources), self.length, self.k + 1),
            edges.values * self.has_times,
        )
        empty[:, :, -1] = ABSENT
        return empty.index_put((edges.owners, edges.places()), torch.cat([rows, times[:, None]], 1)).flatten(
            1
        )


class Attending(Pointwise):
    """Reads a ``History``. The candidate's first ``k`` columns attend to it, and its last is a bias.

    Args:
        then: From the pooled rows, the candidate's and their product to what is added to their dot.
        clock: With one, training shows only the items from before the asked edge.
    """

    def __init__(
        self,
        criterion: Loss,
        k: int,
        attends: bool,
        then: nn.Module | None = None,
        clock: Clock | None = None,
    ) -> None:
        super().__init__(criterion)
        self.k, self.then, self.clock = k, then, clock
        self.query = nn.Parameter(torch.eye(k)) if attends else None

    def forward(self, pairs: Pairs, until: Tensor | float = ABSENT) -> Tensor:
        """One kernel call serves all places of the history, so no pair gets a copy of it."""
        rows, times = pairs.users.unflatten(1, (-1, self.k + 1)).split([self.k, 1], 2)
        owners, length, own = pairs.edges.owners, rows.shape[1], pairs.items.index_select(0, pairs.places)
        places = (owners[:, None] * length + torch.arange(length, device=owners.device)).flatten().int()
        history = Edges(
            owners, torch.arange(len(owners) + 1, device=owners.device) * length, places, own[:0, 0]
        )
        rows = rows.reshape(-1, self.k).contiguous()
        logits = dots(history, self._queries(own), rows).view(-1, length)
        return self._finish(
            pool(history, _weights(logits, times[owners, :, 0] >= until).flatten(), rows), own
        )

    def score(self, users: Tensor, items: Tensor) -> Tensor:
        """For tiles."""
        rows, times = users[:, 0].unflatten(1, (-1, self.k + 1)).split([self.k, 1], 2)
        return self._finish(_weights(self._queries(items) @ rows.mT, times.mT >= ABSENT) @ rows, items)

    def loss(self, asked: Pairs, negatives: Pairs) -> tuple[Tensor, Tensor]:
        if not self.clock:
            return super().loss(asked, negatives)
        times = self.clock(asked.edges)
        return self.criterion(
            lambda pairs: self(pairs, each_pair(times, pairs, asked)[:, None]), asked, negatives
        )

    def _queries(self, items: Tensor) -> Tensor:
        return items.new_zeros(len(items), self.k) if self.query is None else items[:, : self.k] @ self.query

    def _finish(self, pooled: Tensor, items: Tensor) -> Tensor:
        own = items[:, : self.k].expand_as(pooled)
        scores = (products := pooled * own).sum(-1) + items[:, -1]
        return scores + self.then(torch.cat([pooled, own, products], -1))[..., 0] if self.then else scores


class Attended(Layer):
    """The user's first ``k`` columns, plus the items' from ``first`` on, as the user attends to them."""

    def __init__(self, first: int, k: int, attends: bool) -> None:
        super().__init__()
        self.first, self.width, self.attention = (
            first,
            k,
            NeighbourAttention(1, k) if attends else None,
        )

    def forward(self, messages: Messages) -> Tensor:
        edges, own = messages.edges, messages.own()[:, : self.width]
        rows = messages.other_rows[:, self.first : self.first + self.width].contiguous()
        if self.attention:
            return own + pool(edges, self.attention(edges, own[None], rows), rows)
        return own + pool(edges, edges.each_edge(1 / edges.degrees), rows)


class FieldAttention(nn.Module):
    """From some fields' vectors, side by side, to their weighted mean."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.width, self.score = (
            width,
            nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, 1, bias=False)),
        )

    def forward(self, rows: Tensor) -> Tensor:
        fields = rows.unflatten(1, (-1, self.width))
        return (self.score(fields).softmax(1) * fields).sum(1)


def _weights(logits: Tensor, is_absent: Tensor) -> Tensor:
    return logits.masked_fill(is_absent, -1e4).softmax(-1) * ~is_absent
