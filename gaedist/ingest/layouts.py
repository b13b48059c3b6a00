"""The files of published data sets: how to know each, and what it does not say about itself."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

from gaedist.config import suggest
from gaedist.errors import UserError
from gaedist.ingest.dialect import Dialect
from gaedist.ingest.encoding import COMPRESSED_NAME, Head
from gaedist.ingest.table import Kind, show_rows

NO_LAYOUT = "table"
_MARK = b"\x1f"  # stands in for separators that Arrow cannot parse
_MARKED = Dialect(_MARK.decode())


@dataclass(frozen=True)
class Layout:
    name: str
    start: str
    """A pattern for the start of the file's text."""
    file: str = ".*"
    """A pattern for the file's name. Like ``hint``, it does not count when the user names the layout."""
    hint: Callable[[str], bool] | None = None
    syntax: Literal["cells", "blocks", "lists", "counted lists"] = "cells"
    columns: dict[str, Kind] = field(default_factory=dict)
    """A name with a star stands for as many columns as the others leave."""
    has_header: bool = False
    roles: dict[str, str] = field(default_factory=dict)
    dialect: Dialect | None = None
    rewrite: Callable[[bytes], bytes] | None = None
    """Makes whole lines fit ``dialect``."""
    encoding: str | None = None
    """Unless the file was saved again in Unicode."""
    null: str | None = None
    not_rated: float | None = None
    rated_in_training: bool = False
    """These are bare pairs, and the training files hold their ratings."""

    def rewritten(self, lines: bytes) -> bytes:
        return self.rewrite(lines) if self.rewrite else lines

    def columns_for(self, width: int) -> dict[str, Kind]:
        stretched = range(1, width - len(self.columns) + 2)
        return {
            name.replace("*", str(number)): kind
            for name, kind in self.columns.items()
            for number in (stretched if "*" in name else [0])
        }


def _mark_double_colons(lines: bytes) -> bytes:
    return lines.replace(b"::", _MARK)


def _mark_two_commas(lines: bytes) -> bytes:
    return re.sub(rb"(?m)^([^,\n]*),([^,\n]*),", rb"\1" + _MARK + rb"\2" + _MARK, lines)


def _widen_movie_lines(lines: bytes) -> bytes:
    return lines.replace(b":", b":,")


def _has_a_line_for_each_user(sample: str) -> bool:
    """A table with a few broken rows has uneven lines too, but not so many."""
    rows = [line.split() for line in sample.splitlines() if line.strip()]
    widths = Counter(map(len, rows))
    is_uneven = len(widths) > 2 and max(widths.values()) < 0.9 * len(rows)
    return (
        is_uneven
        and len({row[0] for row in rows}) == len(rows)
        and re.fullmatch(r"[\d\s]+", sample) is not None
    )


def _named(kind: Kind, names: str) -> dict[str, Kind]:
    return dict.fromkeys(names.split(), kind)


_GENRES = """unknown Action Adventure Animation Children's Comedy Crime Documentary Drama Fantasy Film-Noir
    Horror Musical Mystery Romance Sci-Fi Thriller War Western"""
_MOVIES: dict[str, Kind] = {"item": "id", "title": "title", "genres": "list"}
_BOOKS: dict[str, Kind] = {"item": "id", "title": "title", "author": "category", "year": "category"}
_BOOKS |= {"publisher": "category", **_named("ignored", "small_image medium_image large_image")}
_LINKS = _named("id", "source target")
_PAIRS = _named("id", "user item")
_COMMAS, _TABS, _BARS, _SPACES = map(Dialect, ",\t| ")
_ESCAPED = Dialect(";", quoted=True, escape="\\")

# fmt: off
LAYOUTS = (
    # Netflix's columns start with the movie, which heads each block.
    Layout("netflix", r"(\d+:\s*\n)+\d+,[^,\n]*,", syntax="blocks", dialect=_COMMAS,
           columns={"item": "id", "user": "id", "rating": "number", "date": "ignored"}),
    Layout("netflix", r"(\d+:\s*\n)+\d+,", syntax="blocks", dialect=_COMMAS,
           columns={"item": "id", "user": "id", "date": "ignored"}),
    Layout("netflix", r"\d+:\s*(\n|$)", syntax="blocks", dialect=_COMMAS, rewrite=_widen_movie_lines,
           columns={"item": "id", "user": "id"}, rated_in_training=True),
    Layout("netflix", r"\d+,(\d{4}|NULL),", r"movie_titles\.\w+", dialect=_MARKED, rewrite=_mark_two_commas,
           columns={"item": "id", "year": "number", "title": "title"}, encoding="latin-1", null="NULL"),

    Layout("movielens", r"\d+::[FM]::", dialect=_MARKED, rewrite=_mark_double_colons,
           columns={"user": "id", **_named("category", "gender age occupation"), "zip": "ignored"}),
    Layout("movielens", r"\d+::[^\n]*::[^\d\n]*(\n|$)", r"movies\.dat", dialect=_MARKED,
           rewrite=_mark_double_colons, columns=_MOVIES, encoding="latin-1"),
    Layout("movielens", r"\w+::\w+(::|\n|$)", dialect=_MARKED, rewrite=_mark_double_colons),
    Layout("movielens", r"movieId,title,genres\n", columns=_MOVIES, has_header=True,
           dialect=Dialect(",", quoted=True)),
    Layout("movielens", r"\d+\|\d+\|[FM]\|", r"u\.user", dialect=_BARS,
           columns={"user": "id", "age": "number", **_named("category", "gender occupation"),
                    "zip": "ignored"}),
    Layout("movielens", r"\d+\|", r"u\.item", dialect=_BARS, encoding="latin-1",
           columns={"item": "id", "title": "title", **_named("ignored", "released on_video url"),
                    **_named("number", _GENRES)}),

    Layout("book-crossing", r'"User-ID";"ISBN";"Book-Rating"', dialect=_ESCAPED,
           encoding="latin-1", not_rated=0),
    Layout("book-crossing", r"\W*User-ID\W+ISBN\W+Book-Rating", not_rated=0),
    Layout("book-crossing", r'"\d+";"[^\n]*";"\d+"', r"BX-Book-Ratings\.csv", dialect=_ESCAPED,
           columns={**_PAIRS, "rating": "number"}, encoding="latin-1", not_rated=0),
    Layout("book-crossing", r'"User-ID";"Location";"Age"', dialect=_ESCAPED, has_header=True,
           columns={"user": "id", "location": "text", "age": "number"}, encoding="latin-1", null="NULL"),
    Layout("book-crossing", r'"ISBN";"Book-Title";', dialect=_ESCAPED, has_header=True,
           columns=_BOOKS, encoding="latin-1", null="NULL"),
    Layout("book-crossing", r"0;1;2;3;4;5;6;7\n\w{10};", r".*books.*", dialect=Dialect(";", quoted=True),
           has_header=True, columns=_BOOKS, encoding="latin-1"),

    Layout("amazon", r"\{.*[\"']asin[\"']", r"meta_.*",
           columns={"asin": "id", "title": "title", "brand": "category",
                    **_named("list", "categories category")}),

    Layout("lastfm", r"userID\tartistID\tweight\n", roles={"count": "weight"}),
    Layout("lastfm", r"userID\tfriendID\n", dialect=_TABS, has_header=True, columns=_LINKS),
    Layout("lastfm", r"id\tname\turl\tpictureURL\n", dialect=_TABS, has_header=True,
           columns={"item": "id", "name": "title", **_named("ignored", "url picture")}),

    Layout("cora", r"\S+\t\S+(\n|$)", r".*\.cites", dialect=_TABS, columns=_named("id", "target source"),
           roles={"user": "source", "item": "target"}),
    Layout("cora", r"\S+\t[01]\t", r".*\.content", dialect=_TABS,
           columns={"id": "id", "word*": "number", "class": "ignored"}),

    Layout("citeulike", r"(0\n)*\d+ \d+:\d", r"mult\.dat", syntax="counted lists", dialect=_SPACES,
           columns={"item": "id", "words": "counts"}),
    Layout("citeulike", r"\d+( \d+)* ?(\n|$)", r"users\.dat", syntax="counted lists", dialect=_SPACES,
           columns=_PAIRS),
    Layout("citeulike", r"\d+( \d+)* ?(\n|$)", r"citations\.dat", syntax="counted lists", dialect=_SPACES,
           columns=_LINKS),

    Layout("adjacency", r"\s*\S", hint=_has_a_line_for_each_user, syntax="lists", dialect=_SPACES,
           columns=_PAIRS),
)
# fmt: on

SPARSE_MATRIX = Layout("sparse matrix", "", roles={"rating": "value"})


def check_layout(name: str | None) -> None:
    names = [*dict.fromkeys(layout.name for layout in LAYOUTS), NO_LAYOUT]
    if name is not None and name not in names:
        raise UserError(f"There is no layout {name!r}. {suggest(name, names)}")


def layout_of(head: Head, name: str | None) -> Layout | None:
    """The layout that a file has, which must be one of this name if the user gave any."""
    if name == NO_LAYOUT:
        return None
    sample = head.sample()
    possible = [each for each in LAYOUTS if name in (None, each.name) and re.match(each.start, sample)]
    for layout in possible:
        is_named_so = re.fullmatch(layout.file + COMPRESSED_NAME, head.file.name, re.IGNORECASE)
        if is_named_so and (layout.hint is None or layout.hint(sample)):
            return layout
    if name and not possible:
        raise UserError(
            f"{head.label} does not start like a file of the layout {name}. Leave out --layout."
            + show_rows([[line] for line in sample.splitlines()])
        )
    return possible[0] if name else None
