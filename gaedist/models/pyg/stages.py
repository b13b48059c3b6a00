"""The two ways to call a PyG module for one round of messages."""

import inspect
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, Literal, NamedTuple

import torch
from torch import Tensor, nn

from gaedist.ops import Edges
from gaedist.sampling.pyg import import_extra

Adjacency = Literal["edge_index", "sparse"]
Weights = Literal["value", "symmetric"]
COLUMNS = "edge_weight", "edge_attr", "edge_type"


class Block(NamedTuple):
    """Some nodes with their neighbours. In PyG's words those are targets and sources."""

    rows: Tensor
    neighbours: Tensor
    edges: Edges  # from the nodes to positions in ``neighbours``
    columns: dict[str, Tensor]  # those of ``COLUMNS`` that the module takes


def columns_taken(module: nn.Module) -> list[str]:
    return [name for name in COLUMNS if name in inspect.signature(module.forward).parameters]


def adjacency_of(block: Block, kind: Adjacency, is_joined: bool = False) -> Any:
    """``is_joined``: for one matrix of rows, the nodes' and then their neighbours'."""
    edges, nodes, neighbours = block.edges, len(block.rows), len(block.neighbours)
    senders = edges.targets.long() + nodes * is_joined
    if kind == "edge_index" or not len(senders):  # pyg-lib's softmax ends the process on an empty matrix
        return torch.stack([senders, edges.owners])
    return import_extra("torch_sparse", "model.adjacency=sparse").SparseTensor(
        row=edges.owners,
        col=senders,
        value=next(iter(block.columns.values()), None),  # where PyG's layers look for it
        sparse_sizes=(nodes + neighbours,) * 2 if is_joined else (nodes, neighbours),
        is_sorted=True,
        trust_data=True,
    )


class Stage(nn.Module):
    def __init__(self, module: nn.Module, adjacency: Adjacency) -> None:
        super().__init__()
        self.module, self.adjacency = module, adjacency

    def forward(self, block: Block) -> Tensor:
        """The nodes' next rows."""
        raise NotImplementedError


class Bipartite(Stage):
    """A layer that takes the rows of sources and targets as a pair."""

    def forward(self, block: Block) -> Tensor:
        pair = block.neighbours, block.rows
        return self.module(pair, adjacency_of(block, self.adjacency), **block.columns)


class Replayed(Stage):
    """One round of a module that passes messages several times in one ``forward(x, edge_index)``.

    A node's row holds its input and the results of the earlier rounds. ``forward`` runs from its start, and
    its earlier layers answer with those results. So whatever lies between the layers is kept, such as
    activations, norms and skip connections.
    """

    def __init__(self, module: nn.Module, adjacency: Adjacency, widths: list[int], is_last: bool) -> None:
        super().__init__(module, adjacency)
        self.widths, self.is_last = widths, is_last

    def forward(self, block: Block) -> Tensor:
        known = torch.cat([block.rows, block.neighbours]).split(self.widths, 1)
        result = replay(self.module, known, adjacency_of(block, self.adjacency, True), block.columns).rows
        rows = torch.cat([block.rows, result[: len(block.rows)]], 1)
        if not self.is_last:
            return rows
        known = rows.split([*self.widths, result.shape[1]], 1)
        alone = Block(rows, rows[:0], block.edges.emptied(), {k: v[:0] for k, v in block.columns.items()})
        return replay(self.module, known, adjacency_of(alone, self.adjacency, True), alone.columns).rows


class Outcome(NamedTuple):
    rows: Tensor
    is_final: bool  # whether they are the module's result, and not a layer's


class _Paused(BaseException):
    """Leaves the user's ``forward``, past any handler of errors in it."""


def replay(module: nn.Module, known: tuple[Tensor, ...], edges: Any, columns: dict[str, Tensor]) -> Outcome:
    """Run a module until a layer has a result that is not ``known``, which starts with the input."""
    (x, *results), layers = (each.clone() for each in known), set(_layers_in(module))  # it may work in place

    def answer(forward: Callable[..., Tensor], *arguments: Any, **named: Any) -> Tensor:
        if results:
            return results.pop(0)
        raise _Paused(forward(*arguments, **named))

    for layer in layers:
        layer.forward = partial(answer, layer.forward)
    try:
        return Outcome(module(x, edges, **columns), True)
    except _Paused as paused:
        return Outcome(paused.args[0], False)
    finally:
        for layer in layers:
            del layer.forward


def _layers_in(module: nn.Module) -> Iterator[nn.Module]:
    from torch_geometric.nn import MessagePassing

    if isinstance(module, MessagePassing):
        yield module
    else:
        for child in module.children():
            yield from _layers_in(child)
