"""Which kernels serve which device, and how much work each device likes at once."""

from functools import cache
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import NamedTuple

import torch
from torch import Tensor

from gaedist.ops import cpu, reference


class Portions(NamedTuple):
    window_edges: int  # taken from the graph at a time, for several steps
    tile_users: int  # a tile of scores, which a CPU searches while it is still in the cache
    tile_items: int
    steps_per_look: int  # at the loss and the clock, which makes workers and devices wait


def portions(device: torch.device) -> Portions:
    return Portions(2**24, 2048, 32_768, 64) if device.type == "cuda" else Portions(10**6, 512, 2048, 8)


def kernels(like: Tensor) -> ModuleType:
    """The module with the fastest kernels for a tensor's device; all match ``reference``."""
    return cpu if like.is_cpu else gpu_kernels()


@cache
def gpu_kernels() -> ModuleType:
    """Triton comes with PyTorch's CUDA builds for Linux."""
    return import_module("gaedist.ops.gpu") if find_spec("triton") else reference
