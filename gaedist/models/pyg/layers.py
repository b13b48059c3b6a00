"""Stages as a network's layers. A row's last column is its node's bias, which goes past them."""

from collections.abc import Sequence
from contextlib import nullcontext

import torch
from torch import Tensor, nn

from gaedist.models.decoders import Levels
from gaedist.models.networks import Layer, Messages, Network
from gaedist.models.pyg.stages import Block, Stage, Weights, columns_taken
from gaedist.models.user_code import UserCode
from gaedist.ops import kernels, seeded
from gaedist.parallel.group import Group
from gaedist.sampling import SIDES, Hop, HopSampler


def edge_columns(hop: Hop, names: Sequence[str], levels: Levels, weights: Weights) -> dict[str, Tensor]:
    edges = hop.edges

    def weight() -> Tensor:
        if weights == "value":
            return edges.values
        # A sampled sum stands for all of a node's neighbours.
        own = hop.degrees.sqrt() / edges.degrees.clamp(min=1)
        return own[edges.owners] * hop.other_degrees.index_select(0, edges.targets).clamp(min=1).rsqrt()

    makers = {
        "edge_weight": weight,
        "edge_attr": lambda: edges.values[:, None],
        "edge_type": lambda: levels(edges.values).long(),
    }
    return {name: makers[name]() for name in names}


class PygLayer(Layer):
    def __init__(
        self,
        stages: Sequence[Stage],  # for users and for items
        width: int,
        activates: bool,
        levels: Levels,
        weights: Weights,
        code: UserCode,
        group: Group,
    ) -> None:
        super().__init__()
        self.stages, self.width, self.activates = nn.ModuleList(stages), width + 1, activates
        self.levels, self.weights, self.code, self.rank = levels, weights, code, group.rank
        self._columns = columns_taken(stages[0].module)

    def forward(self, messages: Messages) -> Tensor:
        hop, key, stage = messages.hop, messages.key, self.stages[SIDES.index(messages.side)]
        own = messages.own_rows.index_select(0, hop.own)
        if not len(own):
            return own[:, -1:].expand(0, self.width)
        # The rows may be a whole table, and the module works on all that it is given.
        used, places = kernels(own).distinct(hop.others)
        block = Block(
            own[:, :-1],
            messages.other_rows.index_select(0, used)[:, :-1],
            hop.edges._replace(targets=places),
            edge_columns(hop, self._columns, self.levels, self.weights),
        )
        stage.train(key is not None and min(len(own), len(used)) > 1)  # batch norm refuses a single row
        noise = seeded(key.then(self.rank).salted, own.device) if key else nullcontext()
        with noise, self.code.blamed("on a batch"):
            rows = stage(block)
        return torch.cat([rows.relu() if self.activates else rows, own[:, -1:]], 1)


class PygNetwork(Network):
    def refresh(self, sampler: HopSampler) -> None:
        """Running statistics differ between the workers. The first one's are saved, so all use those."""
        for buffer in self.layers.buffers():
            sampler.group.broadcast(buffer, 0)
        super().refresh(sampler)
