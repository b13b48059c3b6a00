"""pyg-lib's sampler as a second engine, and the way to the ``pyg`` extra."""

from importlib import import_module
from types import ModuleType

import torch
from torch import Tensor

from gaedist.errors import UserError
from gaedist.ops import Edges, Key, kernels, seeded

_RELATION = "source", "to", "target"


def import_extra(module: str, setting: str) -> ModuleType:
    try:
        return import_module(module)
    except (ImportError, OSError) as error:  # the latter if it was built for another PyTorch
        raise UserError(
            f"{setting} needs the pyg extra, on every node ({error}). Install it with: "
            f"pip install 'gaedist[pyg]' -f https://data.pyg.org/whl/torch-{torch.__version__}.html "
            "or with: conda install -c conda-forge pyg-lib pytorch_sparse"
        ) from None


class PygEngine:
    """Does the work of the kernel ``sample``, for the edges that it was made for.

    It draws from PyTorch's generator, so a node's sample depends on which nodes are sampled with it.
    """

    def __init__(self, edges: Edges) -> None:
        self._sample = import_extra("pyg_lib.sampler", "model.sampler=pyg").hetero_neighbor_sample
        # It reads only host memory, and indices of one type.
        self._adjacency = {_RELATION: edges.offsets.cpu()}, {_RELATION: edges.targets.cpu().long()}

    def __call__(self, edges: Edges, positions: Tensor, fanout: int | None, key: Key) -> Edges:
        seeds = positions.cpu()
        with seeded(key.salted, seeds.device):
            owners, _, _, taken, *_ = self._sample(
                *self._adjacency, {"source": seeds}, {_RELATION: [fanout or -1]}
            )
        owners, taken = owners[_RELATION].to(positions.device), taken[_RELATION].to(positions.device)
        targets = edges.targets.index_select(0, taken)
        ascending = kernels(owners).order(owners << 32 | targets)
        degrees = torch.bincount(owners, minlength=len(positions))
        return Edges.of(edges.sources[positions], degrees, targets[ascending], edges.values[taken[ascending]])
