"""A user's own PyG module, between our tables and a product decoder."""

from typing import Any, ClassVar, Self

import torch
from pydantic import Field

from gaedist.errors import UserError
from gaedist.graph import Graph
from gaedist.models.decoders import Levels, Product
from gaedist.models.embedding import Layout, Prior
from gaedist.models.heads import Head, Task
from gaedist.models.losses import Logistic, squared
from gaedist.models.network_head import NetworkHead
from gaedist.models.presets.coded import Coded
from gaedist.models.presets.gcmc import rating_levels, standardised_levels
from gaedist.models.presets.sampled import Sampled
from gaedist.models.pyg import MOST_HOPS, Adjacency, Blueprint, PygNetwork, Weights
from gaedist.models.side import Tables
from gaedist.ops import seeded
from gaedist.sampling import SIDES

FANOUT = 25
_CPU = torch.device("cpu")


class Custom(Sampled, Coded):
    summary = "A PyTorch Geometric module of your own"
    uses_side_data = True
    sizes: ClassVar = {"rating": [16, 32, 64, 128], "ranking": [16, 32, 64, 128]}

    args: dict[str, Any] = Field(default_factory=dict)
    hops: int | None = Field(None, ge=1, le=MOST_HOPS)
    negatives: int = Field(4, ge=1, le=1000)
    edge_weight: Weights = "value"
    adjacency: Adjacency = "edge_index"

    def resolved(self, graph: Graph) -> Self:
        model = self.filled(k=32, l2=20.0 if graph.scale else 4.0)
        with seeded(0, _CPU), _CPU:
            rounds = (blueprint := model._blueprint(graph)).rounds()
        if self.hops not in (None, len(rounds)):
            raise UserError(
                f"model.hops is {self.hops}, but {self.name} is a whole model with {len(rounds)}. "
                "Leave model.hops out, or give the constructor an argument num_layers."
            )
        # A sum over a sample would be far smaller in training than over all neighbours in evaluation.
        needs_all = any(each.sums for each in rounds) and self.edge_weight != "symmetric"
        model = model.filled(fanout=None if needs_all else FANOUT)
        model.reach(len(rounds))  # refuses a list of fan-outs of another length
        return model.model_copy(update={"args": blueprint.defaults() | self.args})

    def tasks(self, graph: Graph) -> list[Task]:
        return ["rating" if graph.scale else "ranking"]

    def head(self, task: Task, layout: Layout) -> Head:
        assert self.k and self.l2
        prior, layers = Prior(self.l2), self._blueprint(layout.graph).layers(layout.group)
        tables = Tables(layout, self.k + 1, prior, 1, prior, side_scale=0.03)
        users, items = (tables.rows(side, self.k, ["bias"], scale=0.1) for side in SIDES)
        reach = self.reach(len(layers), self.negatives if task == "ranking" else 0)
        network = PygNetwork(layout, users, items, layers)
        return NetworkHead(
            task, network, Product(Logistic() if task == "ranking" else squared), self.asked_share, reach
        )

    def _blueprint(self, graph: Graph) -> Blueprint:
        assert self.k
        hops = self.hops or (len(self.fanout) if isinstance(self.fanout, list) else None)
        levels = standardised_levels(graph, rating_levels(graph)) if graph.scale else Levels(torch.ones(1))
        return Blueprint(self.named_code(), self.args, self.k, hops, levels, self.edge_weight, self.adjacency)
