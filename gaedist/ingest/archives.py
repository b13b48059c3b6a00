"""Zip and tar archives are extracted once, so that every later step reads plain files."""

from __future__ import annotations

import hashlib
import lzma
import re
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from functools import partial
from typing import IO, Any, NamedTuple

import pyarrow as pa

from gaedist.errors import StorageError, UserError
from gaedist.ingest.encoding import COMPRESSED_NAME, compression_of, damaged_error, decompressed
from gaedist.storage import LocalPlace, Place

MAX_MEMBERS = 200_000
MAX_EXPANSION = 200
ALWAYS_ALLOWED_BYTES = 1 << 30
# zipfile raises RuntimeError for a password, and its subclass NotImplementedError for a rare compression.
ARCHIVE_ERRORS = (
    zipfile.BadZipFile,
    tarfile.TarError,
    zlib.error,
    lzma.LZMAError,
    EOFError,
    RuntimeError,
    ValueError,
)
_ARCHIVE_NAME = re.compile(rf".*\.(zip|tgz|tar{COMPRESSED_NAME})", re.IGNORECASE)
_EXTRACTED = re.compile(r".*[/\\]unpacked-[0-9a-f]{16}[/\\]")


class Member(NamedTuple):
    name: str
    size: int
    open: Callable[[], Any]


def is_archive(file: Place) -> bool:
    return _ARCHIVE_NAME.fullmatch(file.name) is not None and file.is_file()


def label_of(file: Place) -> str:
    """An extracted file goes by the archive's name and its own."""
    return _EXTRACTED.sub("", str(file))


def extract(archive: Place, scratch: Place) -> Place:
    """A folder with the archive's regular files. Links and devices are left out."""
    key = hashlib.sha256(f"{archive} {archive.checksum()}".encode()).hexdigest()[:16]
    folder, done = (scratch / f"unpacked-{key}" / name for name in (archive.name, ".done"))
    if done.is_file():
        return folder
    label, total = label_of(archive), 0
    limit = max(ALWAYS_ALLOWED_BYTES, MAX_EXPANSION * archive.size())
    try:
        with archive.open() as stream:
            for count, member in enumerate(_members(stream, archive.name), 1):
                total += member.size
                if total > limit or count > MAX_MEMBERS:
                    raise UserError(
                        f"{label} unpacks to more than {limit >> 20:,} MiB or {MAX_MEMBERS:,} files, the "
                        "limit for an archive of its size. If you trust it, unpack it and give the folder."
                    )
                with member.open() as content:
                    _save(content, folder / _path_inside(member.name, label))
    except StorageError:
        raise
    except (*ARCHIVE_ERRORS, pa.ArrowException, OSError) as error:
        folder.parent.delete()
        raise damaged_error(label, error) from None
    done.write_bytes(b"")
    return folder


def _members(stream: pa.NativeFile, name: str) -> Iterator[Member]:
    if name.lower().endswith(".zip"):
        with zipfile.ZipFile(stream) as zipped:
            for entry in zipped.infolist():
                if not entry.is_dir():
                    yield Member(entry.filename, entry.file_size, partial(zipped.open, entry))
        return
    with tarfile.open(fileobj=decompressed(stream, compression_of(stream)), mode="r|") as tar:
        for member in tar:
            if member.isfile():
                yield Member(member.name, member.size, partial(tar.extractfile, member))


def _path_inside(name: str, label: str) -> str:
    parts = [part for part in re.split(r"[/\\]", name) if part not in ("", ".")]
    if not parts or ".." in parts or re.match(r"[A-Za-z]:", parts[0]):
        raise UserError(f"{label} holds {name!r}, which points outside the archive. Do not unpack it.")
    return "/".join(parts)


def _save(content: IO[bytes], file: Place) -> None:
    # ``writing`` waits for the disk, which for thousands of files takes minutes.
    with nullcontext(file.path) if isinstance(file, LocalPlace) else file.writing() as path:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("wb") as copy:
            shutil.copyfileobj(content, copy, 1 << 20)
