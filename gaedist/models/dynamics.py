"""Parts for tastes that change with time."""

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from gaedist.graph import Graph
from gaedist.models.decoders import Dot, with_one
from gaedist.models.embedding import Embedding
from gaedist.models.encoders import Evidence
from gaedist.models.heads import TrainedHead
from gaedist.models.kinds import LATEST, Clock, Snapshots
from gaedist.models.losses import Pairs
from gaedist.models.networks import Layer, Messages
from gaedist.ops import Edges, Key, pool
from gaedist.sampling import Batch

RATING_SPAN = 16  # of standardised ratings, which share a float with their snapshot


class Lifetime(Layer):
    """The mean and the greatest of the times that a node's edges carry."""

    width = 2

    def forward(self, messages: Messages) -> Tensor:
        edges = messages.hop.edges
        means = edges.each_source(edges.values) / edges.degrees.clamp(min=1)
        return torch.stack(
            [means, torch.where(edges.degrees > 0, edges.each_source(edges.values, "max"), 0)], 1
        )


class Drifting(Dot):
    """A user's code moves along a line, and an item has a bias for each snapshot.

    A user's state is the code, its slope, and a ``Lifetime``; an item's is its row and then those biases.
    Inference takes the user's latest time and the last snapshot.
    """

    def __init__(self, width: int, clock: Clock, snapshots: Snapshots) -> None:
        super().__init__()
        self.width, self.clock, self.snapshots = width, clock, snapshots

    def user_vectors(self, codes: Tensor) -> Tensor:
        codes, slopes, middle, latest = codes.split([self.width, self.width, 1, 1], 1)
        return with_one(codes + slopes * _away(latest - middle))

    def item_vectors(self, codes: Tensor) -> Tensor:
        return torch.cat([codes[:, : self.width], codes[:, -1:]], 1)

    def loss(self, asked: Pairs, negatives: Pairs) -> tuple[Tensor, Tensor]:
        def score(pairs: Pairs) -> Tensor:
            edges, rows = pairs.edges, pairs._replace(items=pairs.items[:, : self.width].contiguous())
            codes, slopes, middle, _ = (
                each.contiguous() for each in pairs.users.split([self.width, self.width, 1, 1], 1)
            )
            biases = pairs.items[pairs.places, self.width + self.snapshots(edges).long()]
            gaps = self.clock(edges) - edges.each_edge(middle[:, 0].detach())
            return rows.dots(codes) + rows.dots(slopes) * _away(gaps) + biases

        return self.criterion(score, asked, negatives)


class Recurrence(Layer):
    """An LSTM over the snapshots of a node's ratings. For each, a state has its static columns and an output.

    An input is those ``static`` columns, and then the row that stands for the node in others' ratings.
    """

    def __init__(self, snapshots: int, static: int, width: int) -> None:
        super().__init__()
        self.snapshots, self.static, self.width = snapshots, static, snapshots * (static + width)
        self.memory, self.output = nn.LSTM(width + 2, width, batch_first=True), nn.Linear(width, width)

    def forward(self, messages: Messages) -> Tensor:
        edges, rows = messages.edges, with_one(messages.other_rows[:, self.static :])
        at, ratings, steps = edges.values.floor(), (edges.values % 1 - 0.5) * RATING_SPAN, []
        for number in range(self.snapshots):
            counts = edges.each_source(is_then := (at == number).float())[:, None]
            steps.append(
                torch.cat([pool(edges, ratings * is_then, rows) / (counts + 3), (counts > 0).float()], 1)
            )
        static = messages.own()[:, None, : self.static].expand(-1, self.snapshots, -1)
        return torch.cat([static, self.output(self.memory(torch.stack(steps, 1))[0])], 2).flatten(1)


def dated_ratings(snapshots: Snapshots, edges: Edges) -> Tensor:
    """The values that a ``Recurrence`` reads: the snapshot, and the rating as the fraction."""
    return snapshots(edges) + (edges.values / RATING_SPAN).clamp(-0.49, 0.49) + 0.5


class Sequences(nn.Module):
    """A GRU over a user's items in the order of time. It starts afresh for each run of ``length``."""

    def __init__(self, graph: Graph, k: int, length: int) -> None:
        super().__init__()
        # Without biases the state stays 0 while it reads the padding before a run.
        self.graph, self.length, self.memory = graph, length, nn.GRU(k, k, bias=False, batch_first=True)

    def forward(self, evidence: Evidence) -> Tensor:
        (edges, rows), order = evidence.rated, self.in_order(evidence.seen)
        is_early = edges.places() < edges.each_edge(edges.degrees - self.length)
        latest = edges._replace(targets=edges.targets[order]).without(is_early)
        states = torch.cat([rows.new_zeros(1, rows.shape[1] - 1), self.states(latest, rows)])
        return with_one(states[latest.offsets[1:] * (latest.degrees > 0)])

    def in_order(self, edges: Edges) -> Tensor:
        """Positions, by user and then by time. Edges of one time come in a random order."""
        times = edges.offsets.new_tensor(self.graph.looked_up(edges, "time", LATEST))
        order = Key.of("ties").hash(edges.hashes(Key.of("order"))).argsort(stable=True)
        for keys in (times, edges.owners):
            order = order[keys[order].argsort(stable=True)]
        return order

    def states(self, edges: Edges, rows: Tensor) -> Tensor:
        """After each of these edges, which are in order. Runs are counted from a user's last."""
        length, runs = self.length, -(-edges.degrees // self.length)
        from_end = edges.each_edge(edges.degrees) - 1 - edges.places()
        at = edges.each_edge(runs.cumsum(0)) - 1 - from_end // length, length - 1 - from_end % length
        empty = rows.new_zeros(int(runs.sum()), length, rows.shape[1] - 1)
        return self.memory(empty.index_put(at, rows.index_select(0, edges.targets)[:, :-1]))[0][at]


class NextItem(TrainedHead):
    """Each item predicts the user's next, against some ``rivals`` that all users of a step share."""

    task = "ranking"
    encoder: Sequences
    dense_rate = 0.5
    reads_history = False  # it would lack the times

    def __init__(self, encoder: Sequences, items: Embedding, rivals: int) -> None:
        super().__init__(encoder, items, asked_share=1, fanout=0)
        self.rivals = rivals

    def loss(self, batch: Batch) -> tuple[Tensor, Tensor]:
        edges, key, count = batch.asked, batch.key, self.items.nodes
        rivals = key.then("rivals").hash(torch.arange(self.rivals, device=edges.targets.device)) % count
        rows, (own, theirs) = self.items(key, edges.targets[self.encoder.in_order(edges)], rivals.int())
        following = (edges.places() > 0).nonzero()[:, 0]
        codes = with_one(self.encoder.states(edges._replace(targets=own), rows)[following - 1])
        norms = (codes @ rows.index_select(0, theirs).T).logsumexp(1) + math.log(count / self.rivals)
        loss = 2 * softplus(norms - (codes * rows.index_select(0, own[following])).sum(1)).sum()
        return loss, loss.new_full((), 2 * len(following) * math.log(count + 1))


def _away(gaps: Tensor) -> Tensor:
    """Koren's measure of how far a time is from the user's mean one. It is less steep near 0."""
    return gaps * (gaps.abs() + 1e-3) ** -0.6
