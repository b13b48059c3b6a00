"""Places on this machine's disks."""

from __future__ import annotations

import hashlib
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from gaedist.errors import UserError
from gaedist.storage.base import LOCK_NAME, Place

if TYPE_CHECKING:
    import pyarrow as pa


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

    def is_file(self) -> bool:
        return self.path.is_file()

    def children(self) -> list[str]:
        return sorted(child.name for child in self.path.iterdir()) if self.path.is_dir() else []

    def size(self) -> int:
        return self.path.stat().st_size

    def checksum(self) -> str:
        with self.path.open("rb") as file:
            return "sha256:" + hashlib.file_digest(file, "sha256").hexdigest()

    def read_bytes(self) -> bytes:
        return self.path.read_bytes()

    def open(self) -> pa.NativeFile:
        import pyarrow as pa

        return pa.OSFile(str(self.path))

    def fetch(self) -> Path:
        return self.path

    @contextmanager
    def writing(self) -> Iterator[Path]:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        partial = self.path.with_name(f".{uuid.uuid4().hex}.partial")
        try:
            yield partial
            partial.replace(self.path)
        finally:
            partial.unlink(missing_ok=True)

    def delete(self) -> None:
        if self.path.is_dir():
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
            raise UserError(
                f"Another command is writing to {self}. Wait for it to end, or choose another --out."
            ) from None
        with held:
            yield

    def copy_from(self, source: Place) -> None:
        original = source.fetch()
        with self.writing() as path:
            try:
                path.hardlink_to(original)
            except OSError:  # another disk, or a file system without links
                shutil.copyfile(original, path)
