"""Users' features, titles and side graphs as matrices. ``gaedist.graph.side`` shows the calls."""

from gaedist.ingest.side.data import SideData, SideFiles, open_side
from gaedist.ingest.side.later import encode_later, read_ids
from gaedist.ingest.side.options import SideOptions

__all__ = ["SideData", "SideFiles", "SideOptions", "encode_later", "open_side", "read_ids"]
