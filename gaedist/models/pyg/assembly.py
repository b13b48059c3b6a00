"""Building a user's module, and trying on a tiny graph whether it can run in batches."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from gaedist.errors import UserError
from gaedist.models.decoders import Levels
from gaedist.models.pyg.layers import PygLayer, edge_columns
from gaedist.models.pyg.stages import (
    Adjacency,
    Bipartite,
    Block,
    Replayed,
    Stage,
    Weights,
    adjacency_of,
    columns_taken,
    replay,
)
from gaedist.models.user_code import UserCode
from gaedist.ops import Edges
from gaedist.parallel.group import Group
from gaedist.sampling import Hop

MOST_HOPS = 8
_NEIGHBOURS = [[3, 4, 5], [4, 6], [4], [0], [0, 1, 2], [0], [1], []]  # of three users and five items
_SIZES = "in_channels", "hidden_channels", "out_channels"


class Round(NamedTuple):
    """Of messages."""

    stages: list[Stage]  # for users and for items
    width: int
    sums: bool  # whether its result changes with the number of equal neighbours


@dataclass(frozen=True)
class Blueprint:
    code: UserCode
    arguments: Mapping[str, Any]
    width: int
    hops: int | None  # if the user says
    levels: Levels
    weights: Weights
    adjacency: Adjacency

    def layers(self, group: Group) -> list[PygLayer]:
        rounds = self.rounds()
        return [
            PygLayer(
                each.stages,
                each.width,
                isinstance(each.stages[0], Bipartite) and each is not rounds[-1],
                self.levels,
                self.weights,
                self.code,
                group,
            )
            for each in rounds
        ]

    def rounds(self) -> list[Round]:
        """A layer is stacked, with weights for each hop and side. A whole model serves all of them."""
        if not issubclass(self._class, nn.Module):
            raise UserError(f"{self.code.name} is no torch.nn.Module.")
        module, problems = self._construct(self.width), []
        for way in (self._stacked, self._whole):
            try:
                with torch.no_grad():
                    return way(module)
            except UserError as problem:
                problems.append(str(problem))
        raise UserError("\n".join(dict.fromkeys(problems)))

    def defaults(self) -> dict[str, Any]:
        """The constructor's own numbers and words, which tell a search where to start."""
        return {
            name.lower(): float(each.default) if each.annotation in (float, "float") else each.default
            for name, each in self._parameters.items()
            if type(each.default) in (int, float, bool, str)
            and name not in [*self._offer(self.width), "num_layers"]
        }

    def _stacked(self, first: nn.Module) -> list[Round]:
        rounds: list[Round] = []
        for _ in range(self.hops or 1):
            width = rounds[-1].width if rounds else self.width
            modules = self._construct(width) if rounds else first, self._construct(width)
            with self.code.blamed("as a layer, in forward((x_source, x_target), edge_index)"):
                for module in modules:  # the first call also gives lazy weights their shape
                    graph = self._tiny_graph(module.eval(), width)
                    expected = self._checked(Bipartite(module, "edge_index")(graph))
                stages: list[Stage] = [Bipartite(module, self.adjacency) for module in modules]
                self._compare(_node_by_node(stages[-1], graph), expected)
                rounds.append(Round(stages, expected.shape[1], _sums(stages[-1], graph)))
        return rounds

    def _whole(self, module: nn.Module) -> list[Round]:
        graph, rounds = self._tiny_graph(module.eval(), self.width), []
        with self.code.blamed("as a whole model, in forward(x, edge_index)"):
            edges = adjacency_of(graph, "edge_index")
            expected, known = self._checked(module(graph.rows.clone(), edges, **graph.columns)), [graph.rows]
            while not (outcome := replay(module, tuple(known), edges, graph.columns)).is_final:
                known.append(self._checked(outcome.rows))
            if not 1 < len(known) <= MOST_HOPS + 1:
                raise UserError(
                    f"{self.code.name} calls {len(known) - 1} PyG layers, and may call 1 to {MOST_HOPS}."
                )
            for number in range(1, len(known)):
                widths = [each.shape[1] for each in known[:number]]
                stage = Replayed(module, self.adjacency, widths, is_last=number == len(known) - 1)
                rows = _node_by_node(stage, graph)
                rounds.append(Round([stage, stage], rows.shape[1], _sums(stage, graph)))
                graph = graph._replace(rows=rows, neighbours=rows)
            self._compare(graph.rows, expected)
        return rounds

    @cached_property
    def _class(self) -> type:
        return self.code.load()

    @cached_property
    def _parameters(self) -> Mapping[str, inspect.Parameter]:
        return inspect.signature(self._class).parameters

    def _offer(self, in_channels: int) -> dict[str, Any]:
        """What a constructor gets if it names it."""
        sizes = dict(zip(_SIZES, (in_channels, self.width, self.width), strict=True))
        offer = sizes | {"num_layers": self.hops or 2, "edge_dim": 1, "num_relations": len(self.levels)}
        for name in ["hidden_channels", *([] if self.hops else ["num_layers"])]:  # its own default wins
            if name in self._parameters and self._parameters[name].default is not inspect.Parameter.empty:
                del offer[name]
        # Between a pair of node sets, PyG would join each source to the target with the same number.
        return offer | ({"add_self_loops": False} if hasattr(self._class, "propagate") else {})

    def _construct(self, in_channels: int) -> nn.Module:
        spelt = {name.lower(): name for name in self._parameters}  # settings have no capitals
        named = {name: value for name, value in self._offer(in_channels).items() if name in self._parameters}
        named |= {spelt.get(name, name): value for name, value in self.arguments.items()}
        unnamed = [
            each
            for each in self._parameters.values()
            if each.default is each.empty and each.name not in named and each.kind != each.VAR_KEYWORD
        ]
        sizes = (in_channels, self.width) if unnamed and not named.keys() & set(_SIZES) else ()
        with self.code.blamed("in its constructor, whose arguments come from model.args"):
            return self._class(*sizes, **named)

    def _tiny_graph(self, module: nn.Module, width: int) -> Block:
        degrees = torch.tensor([len(each) for each in _NEIGHBOURS])
        targets = torch.tensor([node for each in _NEIGHBOURS for node in each], dtype=torch.int32)
        values = self.levels.values[torch.arange(len(targets)) % len(self.levels)]
        edges, rows = (
            Edges.of(torch.arange(len(degrees)), degrees, targets, values),
            torch.randn(len(degrees), width),
        )
        hop = Hop(edges, edges.sources, targets, degrees, degrees)
        return Block(rows, rows, edges, edge_columns(hop, columns_taken(module), self.levels, self.weights))

    def _checked(self, rows: Any) -> Tensor:
        if not (isinstance(rows, Tensor) and rows.dim() == 2 and len(rows) == len(_NEIGHBOURS)):
            found = (
                f"the shape {tuple(rows.shape)}" if isinstance(rows, Tensor) else f"a {type(rows).__name__}"
            )
            raise UserError(
                f"{self.code.name} must give one row for each of {len(_NEIGHBOURS)} nodes, but gave {found}."
            )
        if not rows.isfinite().all():
            raise UserError(
                f"{self.code.name} gives NaN or infinity on a small graph. A node may have no neighbours, "
                "and edge_weight may be negative unless model.edge_weight is symmetric."
            )
        return rows

    def _compare(self, in_batches: Tensor, expected: Tensor) -> None:
        if not _are_close(in_batches, expected):
            raise UserError(
                f"{self.code.name} gives other results in batches than on the whole graph. A layer may use "
                "only a node's row, its edges and its neighbours' rows. Usual causes: degrees counted from "
                "edge_index, as in GCNConv (pass normalize=False, and set model.edge_weight=symmetric); "
                "self-loops in a bipartite layer (pass add_self_loops=False); a norm over the whole graph; "
                "several rounds of messages in one layer; dropout without training=self.training."
            )


def _node_by_node(stage: Stage, graph: Block) -> Tensor:
    """The smallest batches there can be."""
    results, offsets = [], graph.edges.offsets.tolist()
    for node in range(len(graph.rows)):
        edges, run = graph.edges.span(node, node + 1), slice(*offsets[node : node + 2])
        columns = {name: column[run] for name, column in graph.columns.items()}
        renumbered = edges._replace(targets=torch.arange(len(edges.targets)))
        results.append(stage(Block(graph.rows[[node]], graph.neighbours[edges.targets], renumbered, columns)))
    return torch.cat(results)


def _sums(stage: Stage, graph: Block) -> bool:
    sources, offsets, *per_edge = graph.edges
    twice = Edges(sources, 2 * offsets, *(each.repeat_interleave(2) for each in per_edge))
    columns = {name: column.repeat_interleave(2, 0) for name, column in graph.columns.items()}
    return not _are_close(stage(graph._replace(edges=twice, columns=columns)), stage(graph))


def _are_close(first: Tensor, second: Tensor) -> bool:
    return first.shape == second.shape and torch.allclose(first, second, rtol=1e-3, atol=1e-4)
