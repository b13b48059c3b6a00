"""The stored graph: its format, its ids, and how it is built and read."""

from gaedist.graph.build import Recipe, build
from gaedist.graph.format import GraphInfo, Split
from gaedist.graph.ids import IdMap
from gaedist.graph.numbering import Part
from gaedist.graph.split import SplitSettings
from gaedist.graph.store import Graph, Rows

__all__ = ["Graph", "GraphInfo", "IdMap", "Part", "Recipe", "Rows", "Split", "SplitSettings", "build"]
