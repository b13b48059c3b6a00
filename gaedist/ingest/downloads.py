"""Which files of a downloaded data set play which part."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from itertools import chain
from typing import Any, NamedTuple

from gaedist import progress
from gaedist.errors import UserError
from gaedist.ingest.archives import extract, is_archive, label_of
from gaedist.ingest.domains import by_domain
from gaedist.ingest.encoding import COMPRESSED_NAME
from gaedist.ingest.files import contents_of, likely_tables, say_unused
from gaedist.ingest.frames import Data, parts_of
from gaedist.ingest.layouts import NO_LAYOUT
from gaedist.ingest.netflix import MOVIE_FILE
from gaedist.ingest.options import ReadOptions
from gaedist.storage import Place, place

Recipe = dict[str, str]
"""For each field of ``Download``, a pattern for the names of its files."""


def _with_word(word: str) -> str:
    return rf"(.*[._-]|split=)?({word})([._-].*)?"


# In any folder. The first pattern that fits a name wins.
_USUAL_NAMES: Recipe = {
    "item_features": r"item[_-]features\..*|(image|audio|text|video)_feat\.npy",
    "user_features": r"user[_-]features\..*",
    "user_graph": r"(user[_-]graph|user_friends|trust)\..*",
    "item_graph": r"item[_-]graph\..*",
    "train": _with_word("train|training") + r"|.*\.base",
    "valid": _with_word("valid|validation|val"),
    "test": _with_word("test|testing|holdout|heldout") + r"|probe\.txt",
}
_ANY_USUAL_NAME = re.compile(
    "|".join(f"(?P<{part}>{name})" for part, name in _USUAL_NAMES.items()), re.IGNORECASE
)


class Published(NamedTuple):
    recipe: Recipe
    mark: str = ".*"
    """A name that the folder must have too, where that of the training file is a common one."""


_NETFLIX = {"test": r"probe\.txt", "item_titles": r"movie_titles\..*"}
_MOVIES, _PRODUCTS = r"movies\.(dat|csv)", r"meta_.*\.jsonl?"


def _items_in(name: str) -> Recipe:
    return {"item_features": name, "item_titles": name}


_PUBLISHED = (
    Published({"train": r"training_set(\.tar)?", **_NETFLIX}, mark=r"(probe|qualifying|movie_titles)\..*"),
    Published({"train": r"(combined_data|mv)_\d+\.txt", **_NETFLIX}),
    Published({"train": r"u\.data", "user_features": r"u\.user", **_items_in(r"u\.item")}),
    Published(
        {"train": r"ratings\.(dat|csv|tsv)", "user_features": r"users\.dat", **_items_in(_MOVIES)},
        mark=_MOVIES,
    ),
    Published(
        {
            "train": r"BX-Book-Ratings\.csv",
            "user_features": r"BX-Users\.csv",
            **_items_in(r"(BX-)?books\w*\.csv"),
        }
    ),
    Published({"train": r"(?!meta_).*\.(jsonl?|csv)", **_items_in(_PRODUCTS)}, mark=_PRODUCTS),
    Published(
        {"train": r"user_artists\.dat", "item_titles": r"artists\.dat", "user_graph": r"user_friends\.dat"}
    ),
    Published({"train": r".*\.cites", "item_features": r".*\.content", "user_features": r".*\.content"}),
    Published(
        {"train": r"users\.dat", "item_features": r"mult\.dat", "item_graph": r"citations\.dat"},
        mark=r"(mult|citations)\.dat",
    ),
)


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
    if domains := by_domain(data):
        return _of_domains({name: unpack(each, scratch, options) for name, each in domains.items()})
    given = parts_of(data)
    if len(given) != 1 or not isinstance(given[0], str | os.PathLike | Place):
        return Download(data)
    folder = place(given[0])
    if is_archive(folder):
        folder = extract(folder, scratch)
    while len(names := contents_of(folder)) == 1 and "=" not in names[0] and (folder / names[0]).children():
        folder /= names[0]

    found = _sort(names, _PUBLISHED if options.layout != NO_LAYOUT else ())
    used = {name for each in found.values() for name in each}
    others = [name for name in names if name not in used]
    if "train" not in found:
        if not (found and others):
            return Download(folder)
        files = {*likely_tables([name for name in others if (folder / name).is_file()])}
        found["train"] = [name for name in others if name in files or not (folder / name).is_file()]
        others = sorted(set(others) - set(found["train"]))
    say_unused(folder, others)
    return Download(**{part: _places(folder, each) for part, each in found.items()})


def _of_domains(downloads: dict[str, Download]) -> Download:
    """The items' side files are left out, since their ids lack the domains' names."""
    joined: dict[str, Any] = {}
    for part in Download._fields:
        found = {
            name: files for name, each in downloads.items() if not _is_empty(files := getattr(each, part))
        }
        if part.startswith("item"):
            for name, files in found.items():
                progress.say(f"Not read, in the domain {name}: {', '.join(file.name for file in files)}")
        elif found:
            joined[part] = tuple(chain(*found.values())) if part.startswith("user") else found
    return Download(**joined)


def _is_empty(files: Any) -> bool:
    return files is None or (isinstance(files, tuple) and not files)


def refuse_mixed_parts(path: Place, files: Sequence[Place]) -> None:
    """Files must not be read as one table if their names, or their folders', say that their parts differ."""
    paths = [re.split(r"[/\\]", str(file)) for file in files]
    shared = set(paths[0]).intersection(*paths)
    examples: dict[str, Place] = {}
    for file, names in zip(files, paths, strict=True):
        parts = (_part_of(name) for name in names if name not in shared)
        examples.setdefault(next(filter(None, parts), "train"), file)
    if len(examples) > 1:
        raise UserError(
            f"{label_of(path)} holds files for different purposes, such as "
            f"{' and '.join(label_of(file) for file in list(examples.values())[:2])}. "
            "Name the files or the inner folder that you mean."
        )


def _part_of(name: str) -> str | None:
    found = _ANY_USUAL_NAME.fullmatch(name)
    return found.lastgroup if found else None


def _sort(names: list[str], sets: Sequence[Published]) -> dict[str, list[str]]:
    def matching(pattern: str) -> list[str]:
        return list(filter(re.compile(f"(?:{pattern}){COMPRESSED_NAME}", re.IGNORECASE).fullmatch, names))

    found: dict[str, list[str]] = {}
    for name in names:
        if part := _part_of(name):
            found.setdefault(part, []).append(name)
    taken = {name for part, each in found.items() if part != "train" for name in each}
    for recipe, mark in sets:
        train = [name for name in matching(recipe["train"]) if name not in taken]
        if train and matching(mark):
            published = {part: each for part, pattern in recipe.items() if (each := matching(pattern))}
            # MovieLens 100K comes with several ready splits of the same ratings.
            own = {part: each for part, each in found.items() if not each[0].endswith(".test")}
            return own | published | {"train": _without_twins(train)}
    return found


def _without_twins(names: list[str]) -> list[str]:
    """An archive that was unpacked in place stands beside its folder."""
    known = set(names)
    return [name for name in names if not (name.endswith(".tar") and name.removesuffix(".tar") in known)]


def _places(folder: Place, names: list[str]) -> tuple[Place, ...]:
    if all(map(MOVIE_FILE.fullmatch, names)):  # as a pattern, they are opened as one
        return (folder / "mv_*.txt",)
    return tuple(folder / name for name in names)
