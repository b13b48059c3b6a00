"""From the graph to batches."""

from gaedist.sampling.adjacency import OTHER, SIDES, Side
from gaedist.sampling.blocks import Batch, BlockSampler, Hop
from gaedist.sampling.hops import HopSampler, Reach
from gaedist.sampling.sweep import own_users, runs_of, sweep

__all__ = [
    "OTHER",
    "SIDES",
    "Batch",
    "BlockSampler",
    "Hop",
    "HopSampler",
    "Reach",
    "Side",
    "own_users",
    "runs_of",
    "sweep",
]
