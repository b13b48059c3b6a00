"""From the graph to batches."""

from gaedist.sampling.adjacency import OTHER, SIDES, Adjacency, Bipartite, Side, Values, opposite
from gaedist.sampling.blocks import Batch, BlockSampler, Hop, KeySampler
from gaedist.sampling.hops import HopSampler, Reach
from gaedist.sampling.sweep import own_users, runs_of, sweep
from gaedist.sampling.walks import Walk

__all__ = [
    "OTHER",
    "SIDES",
    "Adjacency",
    "Batch",
    "Bipartite",
    "BlockSampler",
    "Hop",
    "HopSampler",
    "KeySampler",
    "Reach",
    "Side",
    "Values",
    "Walk",
    "opposite",
    "own_users",
    "runs_of",
    "sweep",
]
