"""From the graph to batches."""

from gaedist.sampling.adjacency import OTHER, SIDES, Bipartite, Side
from gaedist.sampling.blocks import Batch, BlockSampler, Hop, KeySampler
from gaedist.sampling.hops import HopSampler, Reach
from gaedist.sampling.sweep import own_users, runs_of, sweep

__all__ = [
    "OTHER",
    "SIDES",
    "Batch",
    "Bipartite",
    "BlockSampler",
    "Hop",
    "HopSampler",
    "KeySampler",
    "Reach",
    "Side",
    "own_users",
    "runs_of",
    "sweep",
]
