"""Which files of a downloaded data set play which part."""

from __future__ import annotations

from typing import NamedTuple

from gaedist.ingest.discovery import Data
from gaedist.ingest.options import ReadOptions
from gaedist.storage import Place


class Download(NamedTuple):
    """The first three are for ``open_sources``, and the others for ``open_tables`` (but for ``.npy``)."""

    train: Data
    valid: Data | None = None
    test: Data | None = None
    item_features: tuple[Place, ...] = ()
    user_features: tuple[Place, ...] = ()
    item_titles: tuple[Place, ...] = ()
    user_graph: tuple[Place, ...] = ()
    item_graph: tuple[Place, ...] = ()


def unpack(data: Data, scratch: Place, options: ReadOptions) -> Download:
    """Sort the files of a folder or an archive, which is extracted into ``scratch``, by their parts."""
    return Download(data)
