"""Which edges are held out for validation when the user names none."""

from typing import NamedTuple

import numpy as np
from pydantic import Field, PositiveInt

from gaedist.config import Settings
from gaedist.ops.random import SPAN, Key, mix


class SplitSettings(Settings):
    seed: int = 0
    valid_share: float = Field(default=0.04, ge=0, le=0.9)
    valid_edges: PositiveInt = 200_000
    """About the most to hold out. Past it, only some users give their share, so that checks stay quick."""


class RandomSplit(NamedTuple):
    key: Key
    user_share: float
    edge_share: float

    @classmethod
    def of(cls, settings: SplitSettings, edges: int) -> "RandomSplit":
        user_share = min(settings.valid_edges / max(settings.valid_share * edges, 1), 1)
        return cls(Key.of(settings.seed, "split"), user_share, settings.valid_share)

    def held_out(self, users: np.ndarray, degrees: np.ndarray, items: np.ndarray) -> np.ndarray:
        """A mask over the edges of these users, which lie side by side in ``items``."""
        is_giving = self.key.then("users").hash(users) < self.user_share * SPAN
        mask = np.repeat(is_giving, degrees)
        draws = mix(np.repeat(self.key.hash(users[is_giving]), degrees[is_giving]), items[mask])
        mask[mask] = draws < self.edge_share * SPAN
        return mask
