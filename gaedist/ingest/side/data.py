"""All the side files of one command."""

from __future__ import annotations

from functools import cache
from itertools import chain
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gaedist import progress
from gaedist.ingest.side.alignment import Aligned, Nodes
from gaedist.ingest.side.files import TEXT, Matrix, open_files
from gaedist.ingest.side.links import Links, read_links
from gaedist.ingest.side.options import SideOptions
from gaedist.ingest.side.sheets import Sheet, read_sheets
from gaedist.ingest.table import Table
from gaedist.storage import Place

SideFiles: TypeAlias = Any
"""None; a path, a frame, or a NumPy or SciPy matrix; or a sequence of these."""

_ALWAYS_SHOWN = ("with_features", "links")


class SideData:
    """Opened files, by node set and part. Their rows are read, into memory, when they are first needed."""

    def __init__(
        self,
        opened: dict[tuple[str, str], list[Table | Matrix]],
        scratch: Place,
        options: SideOptions,
        skip_bad: bool,
    ) -> None:
        self._opened, self._scratch, self._options, self._skip_bad = opened, scratch, options, skip_bad
        self._sheets, self._links = cache(self._read_sheets), cache(self._read_links)

    @property
    def files(self) -> list[Place]:
        """The user's own, not the copies of tables in memory."""
        files = (file for each in chain(*self._opened.values()) for file in each.files)
        return [file for file in files if file.parent != self._scratch]

    def identity(self) -> dict[str, Any]:
        """What is read from which content, and the settings that are not at their defaults."""
        files = {
            f"{node_set.removesuffix('s')} {part}": [entry for file in files for entry in file.identity()]
            for (node_set, part), files in self._opened.items()
            if files
        }
        settings = self._options.model_dump(exclude_defaults=True) if files else {}
        return files | {f"side.{key}": value for key, value in settings.items()}

    def ids(self, node_set: str) -> pa.Array:
        """Those that get a row even without edges: int64 if each is a plain whole number, else text."""
        parts = []
        if self._options.new_nodes != "none":
            parts += [sheet.ids for sheet in self._sheets(node_set, "features")]
        if self._options.new_nodes == "all":
            parts += [ids for file in self._links(node_set) for ids in (file.sources, file.targets)]
        ids = pc.unique(pa.chunked_array(parts, TEXT))
        are_numbers = not pc.match_substring_regex(ids, r"^(0|-?[1-9]\d{0,17})$").false_count
        return ids.cast(pa.int64()) if are_numbers else ids

    def aligned(self, node_set: str, nodes: Nodes, has_edges: np.ndarray) -> Aligned:
        aligned = Aligned(node_set, nodes, has_edges)
        aligned.add_titles(self._sheets(node_set, "titles"))
        if sheets := self._sheets(node_set, "features"):
            aligned.add_features(sheets, self._options.vocabulary)
        if links := self._links(node_set):
            aligned.add_links(links)
        for name, count in list(aligned.counts.items()):
            if not count and name not in _ALWAYS_SHOWN:
                del aligned.counts[name]
        if aligned.counts:
            counts = (f"{count:,} {name.replace('_', ' ')}" for name, count in aligned.counts.items())
            progress.say(f"Side data of {node_set}: {', '.join(counts)}.")
        return aligned

    def _read_sheets(self, node_set: str, part: str) -> list[Sheet]:
        given = getattr(self._options, node_set) if part == "features" else {}
        return read_sheets(self._opened.get((node_set, part), []), node_set, given, self._skip_bad)

    def _read_links(self, node_set: str) -> list[Links]:
        return [read_links(file, self._skip_bad) for file in self._opened[node_set, "graph"]]


def open_side(
    scratch: Place,
    options: SideOptions,
    skip_bad_rows: bool = False,
    *,
    item_features: SideFiles = None,
    user_features: SideFiles = None,
    item_titles: SideFiles = None,
    user_graph: SideFiles = None,
    item_graph: SideFiles = None,
) -> SideData:
    """Find the files and their formats. ``scratch`` is where tables in memory are saved."""
    given = {
        ("items", "features"): item_features,
        ("users", "features"): user_features,
        ("items", "titles"): item_titles,
        ("users", "graph"): user_graph,
        ("items", "graph"): item_graph,
    }
    opened = {key: list(open_files(data, scratch)) for key, data in given.items()}
    return SideData(opened, scratch, options, skip_bad_rows)
