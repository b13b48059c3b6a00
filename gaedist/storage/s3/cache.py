"""Copies of S3 objects on this node's disk, shared by the user's processes."""

from __future__ import annotations

import hashlib
import os
import stat
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import filelock

from gaedist.errors import UserError
from gaedist.storage.s3 import settings

IN_USE_SECONDS = 120
"""How long a caller has to open a file that it was handed. Once open or mapped, it survives eviction."""

ABANDONED_SECONDS = 24 * 3600


class Cache:
    """Files named by their content. A file's modification time says when it was last handed out."""

    def __init__(self) -> None:
        # A folder of our own, so that eviction can never meet the user's files.
        root = settings.cache_parent() / f"gaedist-cache-{os.getuid()}"
        _make_private_folder(root)
        self.files, self.locks, self.scratch = root / "files", root / "locks", root / "scratch"
        for folder in (self.files, self.locks, self.scratch):
            folder.mkdir(exist_ok=True)

    def get(self, checksum: str, size: int, download: Callable[[Path], None]) -> Path:
        """The file with this content. Of all who ask at once, one calls ``download``."""
        path = self.files / hashlib.sha256(checksum.encode()).hexdigest()
        with self._lock(path):
            # A power cut can leave a file short.
            if not path.exists() or path.stat().st_size != size:
                self._make_room(size)
                # In ``files``, so that what a killed process leaves is evicted like the rest.
                with _removed_afterwards(path.with_suffix(".partial")) as partial:
                    download(partial)
                    partial.replace(path)
            path.touch()
        return path

    @contextmanager
    def scratch_file(self) -> Iterator[Path]:
        """A path for a file on its way to S3."""
        for path, status in _oldest_first(self.scratch):
            if _age(status) > ABANDONED_SECONDS:
                path.unlink(missing_ok=True)
        with _removed_afterwards(self.scratch / uuid.uuid4().hex) as path:
            yield path

    def _make_room(self, size: int) -> None:
        files = _oldest_first(self.files)
        excess = size + sum(status.st_size for _, status in files) - settings.cache_bytes()
        for path, status in files:
            if excess <= 0:
                return
            with suppress(filelock.Timeout, FileNotFoundError), self._lock(path).acquire(blocking=False):
                # Look again: the file may have been handed out since the listing.
                if _age(path.stat()) > IN_USE_SECONDS:
                    path.unlink()
                    excess -= status.st_size

    def _lock(self, path: Path) -> filelock.BaseFileLock:
        # Files share a fixed set of locks, because a lock file cannot be deleted safely.
        return filelock.FileLock(self.locks / path.name[:3])


def _make_private_folder(folder: Path) -> None:
    fix = "Set GAEDIST_CACHE to a folder of yours on a local disk."
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise UserError(f"The cache {folder} cannot be created ({error.strerror}). {fix}") from None
    status = folder.lstat()
    if not stat.S_ISDIR(status.st_mode) or status.st_uid != os.getuid():
        raise UserError(f"The cache {folder} is a link or belongs to another user. {fix}")
    folder.chmod(0o700)


def _oldest_first(folder: Path) -> list[tuple[Path, os.stat_result]]:
    files = []
    for path in folder.iterdir():
        with suppress(FileNotFoundError):  # another process was quicker
            files.append((path, path.stat()))
    return sorted(files, key=lambda file: file[1].st_mtime)


def _age(status: os.stat_result) -> float:
    return time.time() - status.st_mtime


@contextmanager
def _removed_afterwards(path: Path) -> Iterator[Path]:
    try:
        yield path
    finally:
        path.unlink(missing_ok=True)
