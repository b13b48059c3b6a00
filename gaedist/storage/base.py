"""What the rest of the package may assume about a path."""

from __future__ import annotations

from abc import ABC, abstractmethod
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING

from gaedist.errors import UserError

if TYPE_CHECKING:
    import pyarrow as pa


class Place(ABC):
    """A file or a folder. Immutable and absolute, so it can be sent to another process.

    There is no rename, because S3 has none. Reading a missing file raises ``FileNotFoundError``.
    """

    @abstractmethod
    def __truediv__(self, name: str) -> Place: ...

    @property
    @abstractmethod
    def name(self) -> str: ...

    @property
    @abstractmethod
    def parent(self) -> Place: ...

    @abstractmethod
    def is_file(self) -> bool: ...

    @abstractmethod
    def children(self) -> list[str]:
        """Sorted names of the files and folders right below; empty if this is no folder."""

    @abstractmethod
    def size(self) -> int: ...

    @abstractmethod
    def checksum(self) -> str:
        """Changes whenever the file's content does."""

    @abstractmethod
    def read_bytes(self) -> bytes: ...

    @abstractmethod
    def read_range(self, start: int, size: int) -> bytes:
        """``size`` bytes from offset ``start``; fewer, or none, where the file ends first."""

    @abstractmethod
    def open(self) -> pa.NativeFile:
        """A seekable stream, for reading part of a file or reading it once."""

    @abstractmethod
    def fetch(self) -> Path:
        """The whole file on this machine's disk, to be mapped and never written."""

    @abstractmethod
    def writing(self) -> AbstractContextManager[Path]:
        """A local path to write. It replaces this file in one move, if the block ends without error."""

    @abstractmethod
    def delete(self) -> None:
        """Remove the file, or the folder with all below it. Nothing there is no error."""

    @abstractmethod
    def lock(self) -> AbstractContextManager[None]:
        """Hold this folder against other writers, or raise ``UserError``. A dead holder does not count."""

    def write_bytes(self, content: bytes) -> None:
        with self.writing() as path:
            path.write_bytes(content)

    @abstractmethod
    def copy_from(self, source: Place) -> None:
        """Become a copy of a file that nobody will change in place."""


LOCK_NAME = ".lock"
"""The file that ``Place.lock`` may keep in a folder."""


def already_locked(folder: Place) -> UserError:
    return UserError(f"Another command is writing to {folder}. Wait for it to end, or choose another --out.")
