"""The files that a folder, an archive or a pattern stands for."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase

from gaedist import progress
from gaedist.errors import UserError
from gaedist.ingest.archives import extract, is_archive, label_of
from gaedist.ingest.hive import ends_before
from gaedist.ingest.table import for_each_file
from gaedist.storage import Place

_TABLE_NAME = re.compile(r".+\.(csv|tsv|parquet|pq)(\..*)?", re.IGNORECASE)
_PAPERWORK = re.compile(r"(.*readme.*|licen[cs]e.*|.*\.(md|pdf|html|pl|py|sh|md5))", re.IGNORECASE)


def contents_of(folder: Place) -> list[str]:
    """Without hidden files, the markers of Spark and Office, and a README or a licence."""
    names = folder.children()
    return [
        name for name in names if not name.startswith((".", "_", "~$")) and not _PAPERWORK.fullmatch(name)
    ]


def likely_tables(names: list[str]) -> list[str]:
    """Those named like tables if there are any, so that notes and settings beside them do no harm."""
    return list(filter(_TABLE_NAME.fullmatch, names)) or names


def files_at(path: Place, scratch: Place, since: int | None) -> list[Place]:
    """At any depth. Folders whose dates end before ``since`` are not even listed."""
    if is_archive(path):
        path = extract(path, scratch)
    if path.children():
        files = list(_walk(path, since))
        names = set(likely_tables([file.name for file in files]))
        tables = [file for file in files if file.name in names]
        say_unused(path, [file.name for file in files if file.name not in names])
    else:
        tables = [
            file for match in matches(path) for file in ([match] if match.is_file() else _walk(match, since))
        ]
    tables = list(dict.fromkeys(tables))  # `**` meets a file once for each folder above it
    if not tables:
        cause = "has no files" + " from --since on" * (since is not None)
        cause = cause if path.children() else "does not exist, or is an empty folder"
        raise UserError(f"{label_of(path)} {cause}. Check the path.")
    return tables


def say_unused(folder: Place, names: Sequence[str]) -> None:
    if names:
        more = f" and {len(names) - 8:,} more" if names[8:] else ""
        progress.say(f"Not read, in {label_of(folder)}: {', '.join(names[:8])}{more}")


def _walk(folder: Place, since: int | None) -> Iterator[Place]:
    if ends_before(folder, since):
        return
    children = [folder / name for name in contents_of(folder)]
    for child, is_file in zip(children, for_each_file(lambda child: child.is_file(), children), strict=True):
        yield from [child] if is_file else _walk(child, since)


def matches(pattern: Place) -> list[Place]:
    """``*``, ``?`` and ``[]`` work within a name, and ``**`` stands for any depth of folders."""
    if not re.search(r"[*?[]", str(pattern)) or pattern.is_file() or pattern.children():
        return [pattern]
    folders = matches(pattern.parent)
    if pattern.name == "**":
        return [below for folder in folders for below in _folders_from(folder)]
    return [
        folder / name for folder in folders for name in contents_of(folder) if fnmatchcase(name, pattern.name)
    ]


def _folders_from(folder: Place) -> Iterator[Place]:
    yield folder
    for name in contents_of(folder):
        if not (folder / name).is_file():
            yield from _folders_from(folder / name)
