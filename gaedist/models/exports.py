"""The tables that a head offers to ``gaedist export``."""

from collections.abc import Iterable
from typing import NamedTuple

from torch import Tensor

Columns = dict[str, Tensor]
"""Of equal length. Those named ``user``, ``item`` and ``node`` hold global rows, and become raw ids."""


class Export(NamedTuple):
    name: str
    parts: Iterable[Columns]  # this worker's; every worker has as many, and at least one
