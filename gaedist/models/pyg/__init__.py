"""A user's PyTorch Geometric module as the layers of a network. PyG is imported only when one is built."""

from gaedist.models.pyg.assembly import MOST_HOPS, Blueprint
from gaedist.models.pyg.layers import PygNetwork
from gaedist.models.pyg.stages import Adjacency, Weights

__all__ = ["MOST_HOPS", "Adjacency", "Blueprint", "PygNetwork", "Weights"]
