"""Randomness as a pure function of a key and a global id, so that no result depends on who draws it."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeVar

import numpy as np
import torch
from numba.extending import register_jitable

Integers = TypeVar("Integers", int, np.ndarray, torch.Tensor)

SPAN = 2**32
"""Hashes are uniform below this. They are held in int64, which every backend has."""
MULTIPLIERS = 0x21F0AAAD, 0x735A2D97


@register_jitable
def mix(bits: Integers, value: Integers | int) -> Integers:
    """Hash ``value`` into ``bits``. The same code serves Python, NumPy, PyTorch and Numba."""
    bits = (bits ^ value) & 0xFFFFFFFF
    bits = ((bits ^ (bits >> 16)) * MULTIPLIERS[0]) & 0xFFFFFFFF
    bits = ((bits ^ (bits >> 15)) * MULTIPLIERS[1]) & 0xFFFFFFFF
    return bits ^ (bits >> 15)


class Key(NamedTuple):
    """The root of some random draws, such as ``Key.of(seed, "rating", step)``."""

    bits: int
    salt: Any = 0
    """The part that changes from step to step: an int or, in a recorded step, a tensor on the device."""

    @classmethod
    def of(cls, *path: int | str) -> "Key":
        return cls(0).then(*path)

    def then(self, *path: int | str) -> "Key":
        return Key(mix(zlib.crc32(repr((self.bits, path)).encode()), 0), self.salt)

    def at(self, step: int) -> "Key":
        return Key(self.bits, mix(step, self.bits))

    @property
    def salted(self) -> Any:
        return self.bits ^ self.salt

    def hash(self, ids: Integers) -> Integers:
        """One hash for each int64 id."""
        return mix(ids, self.salted)

    def uniform(self, ids: torch.Tensor) -> torch.Tensor:
        """One float32 in [0, 1) for each int64 id."""
        return (self.hash(ids) >> 8) / 2**24


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """For others' code, which draws from PyTorch's generators. They are left as they were found."""
    is_gpu = device.type == "cuda"
    with torch.random.fork_rng(devices=[device] * is_gpu):
        (torch.cuda.default_generators[device.index] if is_gpu else torch.default_generator).manual_seed(seed)
        yield
