"""The head that joins a network, a decoder, regularisers and a schedule."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from gaedist.models.decoders import Decoder
from gaedist.models.embedding import Neighbours
from gaedist.models.exports import Columns, Export
from gaedist.models.heads import Task, TrainedHead
from gaedist.models.losses import Pairs, with_gradient_of
from gaedist.models.networks import Network
from gaedist.models.regularisers import Encoded, Regulariser
from gaedist.ops import Edges, Key
from gaedist.sampling import Batch, Bipartite, BlockSampler, HopSampler, Reach, own_users, sweep


class Pretraining(NamedTuple):
    """A stage before the head's own, in which another decoder is fitted, without regularisers."""

    epochs: int
    decoder: Decoder
    freezes: Sequence[nn.Module] = ()
    """The parts that stay as this stage leaves them."""


class NetworkHead(TrainedHead):
    """It is trained on the general sampler's batches.

    Args:
        opponents: The parts that take turns with all others.
        embedding: How many of a state's first columns are the node's embedding; by default all.
    """

    encoder: Network
    pretrains_on_edges = True
    # A pairwise loss ignores some biases, which rounding errors would else move at full speed.
    dense_damping = 1e-5

    def __init__(
        self,
        task: Task,
        network: Network,
        decoder: Decoder,
        asked_share: float,
        reach: Reach,
        dense_rate: float = TrainedHead.dense_rate,
        regularisers: Sequence[Regulariser] = (),
        opponents: Sequence[nn.Module] = (),
        before: Pretraining | None = None,
        embedding: int | None = None,
    ) -> None:
        assert len(reach.fanouts) == len(network.layers)
        super().__init__(network, network.last_states, asked_share, fanout=0)
        self.task, self.decoder, self.dense_rate = task, decoder, dense_rate
        self.reach: Reach = reach._replace(sides=network.sides)
        self.regularisers, self.first_decoder = nn.ModuleList(regularisers), before and before.decoder
        self._opponents, self._before, self._embedding = list(opponents), before, embedding
        self.lists_by_product, self._is_pretraining = decoder.is_product, False

    @property
    def reads_history(self) -> bool:
        listens = "users" in self.reach.listeners and len(self.reach.sides) > 1
        return bool(listens and self.encoder.layers and not self.reach.values)

    def pretraining(self) -> dict[str, int]:
        return {"pretraining": self._before.epochs} if self._before and self._before.epochs else {}

    def begin(self, sampler: BlockSampler, pretraining: str | None, step: int) -> None:
        self._is_pretraining = bool(pretraining and self._before)
        self.opponents = [] if pretraining else self._opponents
        self.frozen = list(self._before.freezes) if self._before and not pretraining else []

    def loss(self, batch: Batch) -> tuple[Tensor, Tensor]:
        encoded = self.encoded(batch)
        if self.first_decoder and self._is_pretraining:
            return self.first_decoder.loss(encoded.asked, encoded.negatives)
        loss, trivial_loss = self.decoder.loss(encoded.asked, encoded.negatives)
        for regulariser in self.regularisers:
            loss = with_gradient_of(loss, regulariser(encoded))
        return loss, trivial_loss

    def encoded(self, batch: Batch) -> Encoded:
        assert batch.negatives
        states, last = self.encoder(batch), self.encoder.sides[-1]
        items, device = batch.nodes[last], batch.asked.targets.device
        places = torch.empty(self.items.nodes, dtype=torch.int32, device=device)
        places[items] = torch.arange(len(items), dtype=torch.int32, device=device)
        users = (
            states["users"] if last == "items" else states[last].index_select(0, places[batch.asked.sources])
        )
        asked, negatives = (
            Pairs(edges, places.index_select(0, edges.targets), users, states[last], batch.key.then(name))
            for name, edges in (("asked", batch.asked), ("negatives", batch.negatives))
        )
        degrees = self.encoder.item_degrees
        return Encoded(batch, asked, negatives, places, degrees, self.asked_share, self.is_opponents_turn)

    def encode(
        self, seen: Edges, asked: Edges, key: Key | None = None
    ) -> tuple[Tensor, Neighbours, Neighbours]:
        (wanted,) = self.items.neighbours(None, asked)
        return self._states_of(seen), wanted, wanted

    def decode(self, seen: Edges, asked: Edges, key: Key | None = None) -> Tensor:
        codes, _, wanted = self.encode(seen, asked)
        return self.decoder(Pairs(asked, wanted.edges.targets, codes, wanted.rows, None))

    def tile(self, codes: Tensor, rows: Tensor) -> Tensor:
        return self.decoder.tile(codes, rows)

    def refresh(self, sampler: BlockSampler) -> None:
        assert isinstance(sampler, HopSampler)
        self.encoder.refresh(sampler)

    def exports(self, edges: Bipartite) -> Iterator[Export]:
        graph, group = edges.graph, edges.group

        def nodes() -> Iterator[Columns]:
            for _, (own, _) in sweep(graph, group, own_users(graph, group)):
                yield {"node": own.sources, "vector": self._states_of(own)[:, : self._embedding]}

        def described() -> Iterator[Columns]:
            for _, (own, _) in sweep(graph, group, own_users(graph, group)):
                codes, _, wanted = self.encode(own, own)
                pairs = Pairs(own, wanted.edges.targets, codes, wanted.rows, None)
                yield {"user": own.each_edge(own.sources), "item": own.targets} | self.decoder.describe(pairs)

        if len(self.reach.sides) == 1:
            yield Export("nodes", nodes())
        if self.decoder.describes_edges:
            yield Export("edges", described())

    def _states_of(self, seen: Edges) -> Tensor:
        if self.reach.values and len(self.reach.sides) > 1:
            seen = seen._replace(values=self.reach.values(seen))
        return self.encoder.user_codes(seen)

    def _codes(self, seen: Edges) -> Tensor:
        return self.decoder.user_vectors(self._states_of(seen))

    def _widened(self, rows: Tensor) -> Tensor:
        return self.decoder.item_vectors(rows)
