"""A folder's lock on S3: an object that its holder keeps rewriting, by conditional writes only."""

from __future__ import annotations

import json
import threading
import time
import uuid
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING

from gaedist.errors import UserError
from gaedist.storage.base import LOCK_NAME, already_locked
from gaedist.storage.s3 import settings
from gaedist.storage.s3.connection import connect
from gaedist.storage.s3.failures import PassingError, once, patiently, status_of

if TYPE_CHECKING:
    from gaedist.storage.s3.place import S3Place

BEATS_PER_LEASE = 10
LOOKS_PER_LEASE = 30

HELD: list[Lease] = []
"""The leases of this process."""


@dataclass(frozen=True)
class Record:
    """What the lock object says."""

    holder: str
    seconds: float
    beat: int = 0
    """Counts up, so that every heartbeat changes the ETag."""
    released: bool = False


@dataclass(frozen=True)
class Permit:
    """Lets a worker write into a folder until someone other than its driver takes the lock."""

    folder_key: str
    holder: str

    def check(self, place: S3Place) -> None:
        folder = replace(place, key=self.folder_key)
        record, _ = _read(folder)
        if record is None or record.holder != self.holder:
            raise _lost(folder)


class Lease:
    """Holds a folder for the length of a ``with`` block."""

    def __init__(self, folder: S3Place) -> None:
        self.folder = folder
        self._record = Record(holder=uuid.uuid4().hex, seconds=settings.lease_seconds())
        self.permit = Permit(folder.key, self._record.holder)
        self._etag: str | None = None
        self._safe_until = 0.0
        self._renewing = threading.Lock()
        self._ending = threading.Event()
        self._heart = threading.Thread(target=self._beat, name="gaedist-lease", daemon=True)

    def __enter__(self) -> None:
        self._etag = self._wait_until_free()
        if not patiently(self.folder, self._renew):
            raise already_locked(self.folder)
        HELD.append(self)
        self._heart.start()

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        HELD.remove(self)
        self._ending.set()
        self._heart.join()
        # Marked, not deleted: not every store can delete on a condition.
        self._record = replace(self._record, released=True)
        with suppress(PassingError):  # the lease runs out by itself
            if not once(self.folder, self._renew) and error_type is None:
                raise _lost(self.folder)

    def check(self) -> None:
        """Raise unless the folder is still ours. It asks S3 only if the heartbeat has stalled."""
        if time.monotonic() > self._safe_until and not self._renew():
            raise _lost(self.folder)

    def _wait_until_free(self) -> str | None:
        """The ETag of a released or dead lock, or None if there is no lock."""
        record, etag = patiently(self.folder, lambda: _read(self.folder))
        # Looks are counted, not timed: an outage, which silences a live holder too, must not count.
        for _ in range(LOOKS_PER_LEASE):
            if record is None or record.released:
                break
            time.sleep(record.seconds / LOOKS_PER_LEASE)
            earlier_etag = etag
            record, etag = patiently(self.folder, lambda: _read(self.folder))
            if etag != earlier_etag and record is not None and not record.released:
                raise already_locked(self.folder)
        return etag

    def _beat(self) -> None:
        while not self._ending.wait(self._record.seconds / BEATS_PER_LEASE):
            with suppress(PassingError, UserError):  # ``check`` reports what lasts
                if not once(self.folder, self._renew):
                    return

    def _renew(self) -> bool:
        """Write our record over the lock that we last saw. False if someone else has written since."""
        with self._renewing:
            started = time.monotonic()
            self._record = replace(self._record, beat=self._record.beat + 1)
            while (etag := _write_if_unchanged(self.folder, self._record, self._etag)) is None:
                # The change may be an earlier write of ours, whose reply was lost.
                record, etag = _read(self.folder)
                if record is None or record.holder != self._record.holder:
                    self._safe_until = 0.0
                    return False
                if etag == self._etag:
                    raise PassingError("a conditional write failed for no reason")
                self._etag = etag
            self._etag = etag
            # Nobody takes over before a whole lease has passed. Half is kept for a write to land.
            self._safe_until = started + self._record.seconds / 2
            return True


def lease_over(place: S3Place) -> Lease | None:
    """This process's lease on a folder that holds the place."""
    return next((lease for lease in tuple(HELD) if lease.folder.holds(place)), None)


def _read(folder: S3Place) -> tuple[Record | None, str | None]:
    """The lock's record and ETag. A file that is no record, such as a local lock's copy, holds nothing."""
    client = connect().client
    try:
        reply = client.get_object(Bucket=folder.bucket, Key=(folder / LOCK_NAME).key)
    except client.exceptions.NoSuchKey:
        return None, None
    content = reply["Body"].read()
    try:
        return Record(**json.loads(content)), reply["ETag"]
    except (ValueError, TypeError):
        return None, reply["ETag"]


def _write_if_unchanged(folder: S3Place, record: Record, etag: str | None) -> str | None:
    """The lock's new ETag, or None if ``etag`` was not its present one."""
    client = connect().client
    condition = {"IfNoneMatch": "*"} if etag is None else {"IfMatch": etag}
    try:
        reply = client.put_object(
            Bucket=folder.bucket, Key=(folder / LOCK_NAME).key, Body=json.dumps(asdict(record)), **condition
        )
    except client.exceptions.ClientError as error:
        if status_of(error) in (404, 412):
            return None
        raise
    return reply["ETag"]


def _lost(folder: S3Place) -> UserError:
    return UserError(
        f"This command lost its lock on {folder}: another command took the folder over, or deleted it. "
        "Wait for that command to end, or choose another --out."
    )
