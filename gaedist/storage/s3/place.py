"""Places in a bucket."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gaedist.errors import UserError
from gaedist.storage.base import LOCK_NAME, Place
from gaedist.storage.s3 import objects
from gaedist.storage.s3.cache import Cache
from gaedist.storage.s3.failures import patiently
from gaedist.storage.s3.lease import HELD, Lease, Permit, lease_over
from gaedist.storage.s3.stream import PatientStream

if TYPE_CHECKING:
    import pyarrow as pa


@dataclass(frozen=True)
class S3Place(Place):
    bucket: str
    key: str
    """With no slash at either end; empty for the whole bucket."""
    permit: Permit | None = field(default=None, compare=False, repr=False)

    @classmethod
    def of(cls, url: str) -> S3Place:
        bucket, _, key = url.partition("://")[2].partition("/")
        if not re.fullmatch(r"[\w.-]{3,255}", bucket, re.ASCII):
            # The URL is not quoted: it may hold a password.
            raise UserError("An S3 URL has the form s3://bucket/key, with no credentials, host or port.")
        return cls(bucket, "") / key

    def __str__(self) -> str:
        return f"s3://{self.path}"

    def __truediv__(self, name: str) -> S3Place:
        return replace(self, key="/".join(part for part in f"{self.key}/{name}".split("/") if part))

    def __reduce__(self) -> tuple[Any, ...]:
        """A place sent out of a locked folder takes a permit along, so that a lost lock stops workers too."""
        lease = lease_over(self)
        return S3Place, (self.bucket, self.key, lease.permit if lease else self.permit)

    @property
    def path(self) -> str:
        return f"{self.bucket}/{self.key}".rstrip("/")

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def parent(self) -> S3Place:
        return replace(self, key=self.key.rpartition("/")[0])

    def holds(self, other: S3Place) -> bool:
        return f"{other.path}/".startswith(f"{self.path}/")

    def is_file(self) -> bool:
        try:
            self.size()
        except FileNotFoundError:
            return False
        return True

    def children(self) -> list[str]:
        paths = patiently(self, lambda: objects.keys_below(self, recursive=False))
        # Consoles mark a folder with an empty object whose key ends in a slash.
        return sorted({path.removeprefix(self.key).strip("/") for path in paths} - {""})

    def size(self) -> int:
        return patiently(self, lambda: objects.version(self)).size

    def checksum(self) -> str:
        return patiently(self, lambda: objects.version(self)).checksum

    def read_bytes(self) -> bytes:
        return patiently(self, lambda: objects.read(self))

    def read_range(self, start: int, size: int) -> bytes:
        if size == 0:  # HTTP has no empty range
            self.size()  # raises if the file is missing
            return b""
        return patiently(self, lambda: objects.read(self, Range=f"bytes={start}-{start + size - 1}"))

    def open(self) -> pa.NativeFile:
        import pyarrow as pa

        version = patiently(self, lambda: objects.version(self))
        return pa.PythonFile(PatientStream(self, version), mode="r")

    def fetch(self) -> Path:
        def fetch_present_version() -> Path:
            version = objects.version(self)
            return Cache().get(
                version.checksum, version.size, download=lambda path: objects.download(self, version, path)
            )

        return patiently(self, fetch_present_version)

    @contextmanager
    def writing(self) -> Iterator[Path]:
        with Cache().scratch_file() as path:
            yield path
            self._change(lambda: objects.upload(path, self))

    def copy_from(self, source: Place) -> None:
        if isinstance(source, S3Place):
            source.size()  # so that an error names the source, if that is what is missing
            if source != self:
                self._change(lambda: objects.copy(source, self))
        else:
            self._change(lambda: objects.upload(source.fetch(), self))

    def delete(self) -> None:
        # Clearing a folder that we hold must not open it to other writers.
        our_locks = {(lease.folder / LOCK_NAME).key for lease in HELD if lease.folder.bucket == self.bucket}

        def delete_what_is_left() -> None:
            keys = {self.key, *objects.keys_below(self, recursive=True)}
            objects.delete(self.bucket, sorted(keys - our_locks - {""}))

        self._change(delete_what_is_left)

    def lock(self) -> AbstractContextManager[None]:
        return Lease(self)

    def _change(self, action: Callable[[], None]) -> None:
        """Write or delete, unless the lock over this place was lost."""

        def check_then_act() -> None:
            self._check_lock()
            action()

        patiently(self, check_then_act)
        # A long upload can outlive the lock that it started under.
        patiently(self, self._check_lock)

    def _check_lock(self) -> None:
        if lease := lease_over(self):
            lease.check()
        elif self.permit:
            self.permit.check(self)
