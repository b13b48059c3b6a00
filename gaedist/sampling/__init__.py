"""From the graph to batches."""

from gaedist.sampling.blocks import Batch, BlockSampler, runs_of
from gaedist.sampling.sweep import own_users, sweep

__all__ = ["Batch", "BlockSampler", "own_users", "runs_of", "sweep"]
