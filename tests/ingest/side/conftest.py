import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest

from gaedist.ingest.side import SideOptions, open_side
from gaedist.storage import place


class SortedNodes:
    """Rows in the order of the ids' text."""

    def __init__(self, ids):
        self._ids = pa.array(sorted({str(each) for each in ids}), pa.large_string())
        self.count = len(self._ids)

    def rows(self, ids):
        return pc.index_in(ids, self._ids).fill_null(self.count).to_numpy().astype(np.int64)

    def ids(self, rows):
        return self._ids.take(rows)


@pytest.fixture(scope="session")
def align(tmp_path_factory):
    """The items' side data, for a graph with these rated ids, or else with those that the files name."""
    scratch = place(tmp_path_factory.mktemp("scratch"))

    def align(item_features=None, rated=None, options=None, **files):
        side = open_side(scratch, SideOptions(**options or {}), item_features=item_features, **files)
        described = side.ids("items").to_pylist()
        rated = [str(each) for each in (described if rated is None else rated)]
        nodes = SortedNodes([*rated, *described])
        return side.aligned("items", nodes, np.isin(nodes.ids(np.arange(nodes.count)).to_pylist(), rated))

    return align
