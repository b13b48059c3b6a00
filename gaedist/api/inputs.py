"""The files that a graph is built from."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import chain
from typing import Any

from gaedist import progress
from gaedist.api.options import NO_FILE, FileOptions, GraphOptions, SideFiles, given, reading_of, spelt
from gaedist.errors import UserError
from gaedist.graph import Part, Recipe, Split, SplitSettings, build
from gaedist.graph.format import Links, test_file
from gaedist.ingest import Data, ReadOptions, Source, open_sources, read_rows, unpack, write_table
from gaedist.ingest.hetero import is_hetero_data, tables_of
from gaedist.ingest.side import SideData, SideOptions, open_side
from gaedist.parallel.runner import Runner
from gaedist.storage import Place

_NAMES = {Split.TRAIN: "training data", Split.VALID: "validation data", Split.TEST: "test data"}
MOST_PARTITIONS = 16_384


@dataclass(frozen=True)
class Inputs:
    sources: dict[Split, list[Source]]
    reading: ReadOptions
    side: SideData
    split: SplitSettings
    partitions: int | None
    scratch: Place

    @classmethod
    def open(
        cls, data: Data | None, options: GraphOptions, split: SplitSettings, side: SideOptions, scratch: Place
    ) -> "Inputs":
        """Find the files, their formats and their columns. Without ``data``, only the options' files."""
        reading, files = reading_of(options), given(options, FileOptions)
        if data is not None:
            brought = (tables_of(data) if is_hetero_data(data) else unpack(data, scratch, reading))._asdict()
            # A split that the user asks for wins over the one that came with the download.
            replaced = {"test": split.test_share, "valid": split.method}
            files = {name: each for name, each in brought.items() if not replaced.get(name)} | files
        files = {name: each for name, each in files.items() if name == "train" or not _is_off(each)}
        held_out = reading.model_copy(update={"since": None})
        sources = {
            kind: open_sources(files[name], scratch, reading if kind == Split.TRAIN else held_out)
            for kind, name in zip(Split, ("train", "valid", "test"), strict=True)
            if name in files
        }
        for each in sources.values():
            more = f" and {len(each) - 1} more" if each[1:] else ""
            progress.say(f"Reading {each[0].label}{more}: {each[0].description}")
        links = sources[Split.TRAIN][0].links if data is not None else None
        side_files = _for_nodes(given(files, SideFiles), given(options, SideFiles), bool(links))
        side_data = open_side(scratch, side, reading.skip_bad_rows, **side_files)
        inputs = cls(sources, reading, side_data, split, options.get("partitions"), scratch)
        if data is not None:
            inputs._refuse_contradictions()
        return inputs

    @property
    def files(self) -> list[Place]:
        """The user's own, not the copies of tables in memory."""
        files = (file for each in chain(*self.sources.values()) for file in each.files)
        return [file for file in files if file.parent != self.scratch] + self.side.files

    @property
    def links(self) -> Links | None:
        return self.sources[Split.TRAIN][0].links if Split.TRAIN in self.sources else None

    def identity(self) -> dict[str, Any]:
        """What was read from which content. A file may move or be renamed."""
        with ThreadPoolExecutor(8) as pool:  # checksums leave the GIL to other threads
            sources = {split: pool.map(Source.identity, each) for split, each in self.sources.items()}
            files = {_NAMES[split]: [*chain(*each)] for split, each in sources.items()}
        options = self.reading.model_dump(exclude_defaults=True, exclude={"columns"})  # the files name theirs
        options |= {"links": self.links} if self.links else {}
        return files | {spelt(name): value for name, value in options.items()} | self.side.identity()

    def build(self, folder: Place, runner: Runner) -> None:
        test = self.sources.get(Split.TEST, [])
        edges = [*self.sources[Split.TRAIN], *self.sources.get(Split.VALID, [])]
        stored_ids = [each.integer_ids for each in edges]
        recipe = Recipe(
            parts=[
                Part(piece, kind)
                for kind, sources in self.sources.items()
                for each in sources
                for piece in each.pieces()
            ],
            columns=self._columns(),
            integer_ids={role: all(each[role] for each in stored_ids) for role in ("user", "item")},
            test_takes_ratings=bool(test) and all(each.takes_ratings_from_training for each in test),
            side=self.side,
            split=self.split,
            partitions=self.partitions,
            links=self.links,
            domains=self._domains(Split.TRAIN),
        )
        if not recipe.test_takes_ratings:
            self.keep_test_rows(folder)
        build(recipe, folder, self.scratch, runner)

    def keep_test_rows(self, graph_folder: Place) -> None:
        if Split.TEST in self.sources:
            write_table(read_rows(self.sources[Split.TEST]), test_file(graph_folder))

    def _domains(self, split: Split) -> list[str]:
        return sorted({each.domain for each in self.sources[split] if each.domain})

    def _columns(self) -> list[str]:
        training = self.sources[Split.TRAIN]
        has_ratings = training[0].has_ratings
        is_kept = {
            "rating": has_ratings,
            "weight": not has_ratings and any(each.has_weights for each in training),
            "time": all(each.has_times for each in training),
            "text": any(each.has_text for each in training),
            "type": any(each.has_types for each in training),
        }
        return [name for name in is_kept if is_kept[name]]

    def _refuse_contradictions(self) -> None:
        split, valid = self.split, self.sources.get(Split.VALID)
        if self.partitions is not None and not 1 <= self.partitions <= MOST_PARTITIONS:
            raise UserError(
                f"--partitions must lie between 1 and {MOST_PARTITIONS:,}, but is {self.partitions}."
            )
        if valid and "rating" in self._columns() and not valid[0].has_ratings:
            raise UserError(f"The training data has ratings, but {valid[0].label} has none. Add them.")
        domains = self._domains(Split.TRAIN)
        for kind in self.sources:
            if set(named := self._domains(kind)) - set(domains) or bool(named) != bool(domains):
                wanted = (
                    f"as DOMAIN=PATH, with one of {', '.join(domains)}" if domains else "without a domain"
                )
                raise UserError(f"Give the {_NAMES[kind]} like the training data: {wanted}.")
        if domains and self.links:
            raise UserError("Domains are for items, but these links join one kind of node. Add --links none.")
        if len({each.links for each in self.sources[Split.TRAIN]}) > 1:
            raise UserError(
                "Only some of the files name a source and a target. Add --links, or --links none."
            )
        if self.links == "undirected" and split.method not in (None, "random", "time"):
            raise UserError(
                f"--split {split.method} would hold out a link at only one of its ends. "
                "Choose random or time, or add --links directed."
            )
        if (
            self.links
            and split.fewest_edges
            and (self.links == "directed" or split.user_core or split.item_core)
        ):
            raise UserError(
                "Of graphs with one kind of node, only undirected ones have a core: set split.core."
            )
        if split.test_share and Split.TEST in self.sources:
            raise UserError("--test and split.test_share each make a test set. Give only one of them.")
        if split.method and valid and not split.test_share:
            raise UserError(
                f"--valid names the validation pairs, so --split {split.method} has nothing to hold out. "
                "Leave out one of them, or set split.test_share."
            )
        if split.method in ("time", "last_n") and "time" not in self._columns():
            timeless = next(each for each in self.sources[Split.TRAIN] if not each.has_times)
            raise UserError(
                f"--split {split.method} needs times, but {timeless.label} has none. "
                "Name their column with --columns time=NAME, or choose another --split."
            )


def _for_nodes(files: dict[str, Any], named: dict[str, Any], are_links: bool) -> dict[str, Any]:
    """Where there is one kind of node, its side data is the items'. ``named`` is what the user asked for."""
    if not are_links:
        if "node_features" in files:
            raise UserError("--node-features is for one kind of node. Add --links, or use --item-features.")
        return files
    if refused := [spelt(name) for name in named if name.startswith("user") and name in files]:
        raise UserError(
            f"These links join one kind of node, so {refused[0]} has no use. Use --node-features."
        )
    if "node_features" in files and "item_features" in files.keys() & named:
        raise UserError("--node-features and --item-features are the same here. Give only one.")
    if "node_features" in named:
        files["item_features"] = files.pop("node_features", None)
    return {name: each for name, each in files.items() if name.startswith("item")}


def _is_off(files: Any) -> bool:
    """Whether an option names no file."""
    if isinstance(files, list | tuple):
        return all(map(_is_off, files))
    return files is None or (isinstance(files, str) and files.lower() == NO_FILE)
