"""Which kernels serve which device."""

from types import ModuleType

from torch import Tensor

from gaedist.ops import cpu, reference


def kernels(like: Tensor) -> ModuleType:
    """The module with the fastest kernels for a tensor's device; all match ``reference``."""
    return cpu if like.is_cpu else reference
