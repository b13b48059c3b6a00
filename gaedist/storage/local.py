"""Places on this machine's disks."""

from __future__ import annotations

import hashlib
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from gaedist.storage.base import LOCK_NAME, Place, already_locked

if TYPE_CHECKING:
    import pyarrow as pa

UNFINISHED = ".*.partial"
"""Files that ``writing`` is still busy with, or that a killed writer left."""


@dataclass(frozen=True)
class LocalPlace(Place):
    path: Path

    @classmethod
    def of(cls, path: str | os.PathLike[str]) -> LocalPlace:
        # Absolute, because Ray's workers run in another directory.
        return cls(Path(path).expanduser().absolute())

    def __str__(self) -> str:
        return str(self.path)

    def __truediv__(self, name: str) -> LocalPlace:
        return LocalPlace(self.path / name)

    @property
    def name(self) -> str:
        return self.path.name

    @property
    def parent(self) -> LocalPlace:
        return LocalPlace(self.path.parent)

    def is_file(self) -> bool:
        return self.path.is_file()

    def children(self) -> list[str]:
        if not self.path.is_dir():
            return []
        return sorted(child.name for child in self.path.iterdir() if not child.match(UNFINISHED))

    def size(self) -> int:
        return self.path.stat().st_size

    def checksum(self) -> str:
        with self.path.open("rb") as file:
            return "sha256:" + hashlib.file_digest(file, "sha256").hexdigest()

    def read_bytes(self) -> bytes:
        return self.path.read_bytes()

    def read_range(self, start: int, size: int) -> bytes:
        with self.path.open("rb") as file:
            file.seek(start)
            return file.read(size)

    def open(self) -> pa.NativeFile:
        import pyarrow as pa

        return pa.OSFile(str(self.path))

    def fetch(self) -> Path:
        self.path.stat()  # raises if the file is missing
        return self.path

    @contextmanager
    def writing(self) -> Iterator[Path]:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        partial = self.path.with_name(UNFINISHED.replace("*", uuid.uuid4().hex))
        try:
            yield partial
            # Without the flushes, a power cut can keep a manifest and lose the files that it lists.
            _flush_to_disk(partial)
            partial.replace(self.path)
            with suppress(OSError):  # some network file systems cannot flush a folder
                _flush_to_disk(self.path.parent)
        finally:
            partial.unlink(missing_ok=True)

    def delete(self) -> None:
        if self.path.is_dir() and not self.path.is_symlink():
            shutil.rmtree(self.path)
        else:
            self.path.unlink(missing_ok=True)

    @contextmanager
    def lock(self) -> Iterator[None]:
        import filelock

        self.path.mkdir(parents=True, exist_ok=True)
        try:
            held = filelock.FileLock(self.path / LOCK_NAME).acquire(blocking=False)
        except filelock.Timeout:
            raise already_locked(self) from None
        with held:
            yield

    def copy_from(self, source: Place) -> None:
        original = source.fetch()
        with self.writing() as path:
            # A link into the S3 cache would let an edit of the copy spoil the cache.
            if isinstance(source, LocalPlace):
                with suppress(OSError):  # another disk, or a file system without links
                    path.hardlink_to(original)
            if not path.exists():
                shutil.copyfile(original, path)


def _flush_to_disk(path: Path) -> None:
    descriptor = os.open(
        path, os.O_RDWR if os.name == "nt" else os.O_RDONLY
    )  # Windows flushes only writable files
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
