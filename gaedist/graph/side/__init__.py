"""Features, titles and side graphs, stored by row beside a graph's edges.

The api layer opens the files, because this package may not import ``ingest``::

    from gaedist.ingest.side import SideOptions, open_side

    side = open_side(                      # each argument: None, a file or frame, or a list of them
        scratch, SideOptions(),            # the settings section ``side``
        skip_bad_rows=False,
        item_features=..., user_features=..., item_titles=..., user_graph=..., item_graph=...,
    )
    side.files                             # the user's own files
    side.identity()                        # to merge into an output's identity; {} without side data

The build takes that as a ``SideSource``::

    side.ids("items")                      # distinct ids that need a row even without edges; may be empty
    store(side, folder, "items", id_map, has_edges)       # for each node set, before ``info.json``

and a graph reads it back::

    stored = StoredSide(folder)            # reads nothing yet; fine for a graph without side data
    stored.features("items"), stored.links("users")       # Features or None
    stored.titles("items", rows), stored.columns("items")
    stored.summary()                       # {} without side data
"""

from gaedist.graph.side.format import Features, Field
from gaedist.graph.side.reading import StoredSide
from gaedist.graph.side.writing import SideSource, store

__all__ = ["Features", "Field", "SideSource", "StoredSide", "store"]
