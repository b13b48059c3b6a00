"""Pairs that are no edges, drawn without rejection."""

import torch
from torch import Tensor

from gaedist.ops import Edges, Key, kernels
from gaedist.ops.random import mix


def negatives(known: Edges, counts: Tensor, targets: int, key: Key) -> Edges:
    """For each source, ``counts`` uniform draws among the ``targets`` that it has no ``known`` edge to.

    A source that has them all gets none. Draws may repeat, and their values are 0.
    """
    free = targets - known.degrees
    counts = counts * (free > 0)
    owners = torch.repeat_interleave(counts)
    drawn = Edges.of(known.sources, counts, owners, owners)
    ranks = mix(key.hash(known.sources)[owners], drawn.places()) * free[owners] >> 32
    wanted = owners << 32 | ranks
    wanted = wanted[kernels(wanted).order(wanted)]
    # Below its k-th known target, a source has ``target - k`` free ones.
    free_below = known.keys() - known.places()
    skipped = torch.searchsorted(free_below, wanted, right=True) - known.offsets[owners]
    return drawn._replace(
        targets=((wanted & 0xFFFFFFFF) + skipped).int(), values=known.values.new_zeros(len(owners))
    )
