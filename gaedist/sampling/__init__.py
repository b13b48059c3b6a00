"""From the graph to batches."""

from gaedist.sampling.blocks import Batch, BlockSampler
from gaedist.sampling.sweep import own_users, sweep

__all__ = ["Batch", "BlockSampler", "own_users", "sweep"]
