"""pyarrow's S3 stream, made to outlast outages and credentials."""

from __future__ import annotations

import atexit
import functools
import io
import threading
import time
import weakref
from typing import TYPE_CHECKING

from gaedist.errors import StorageError
from gaedist.storage.s3 import objects
from gaedist.storage.s3.connection import connect
from gaedist.storage.s3.failures import PassingError, patiently

if TYPE_CHECKING:
    import pyarrow as pa

    from gaedist.storage.s3.place import S3Place


class PatientStream(io.RawIOBase):
    """Reads through pyarrow. After a failure it opens the object again and goes on from the same byte."""

    def __init__(self, place: S3Place, version: objects.Version) -> None:
        self._place = place
        self._version = version
        self._file: pa.NativeFile | None = None
        self._position = 0
        self._reading = threading.Lock()
        _streams_to_close_at_exit().add(self)

    def close(self) -> None:
        super().close()
        with self._reading:  # waits for a read on one of pyarrow's threads
            self._file = None

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        origins = {io.SEEK_SET: 0, io.SEEK_CUR: self._position, io.SEEK_END: self._version.size}
        self._position = origins[whence] + offset
        return self._position

    def read(self, size: int = -1) -> bytes:
        left = self._version.size - self._position
        size = left if size < 0 else min(size, left)
        if size <= 0:
            return b""
        with self._reading:
            content = patiently(self._place, lambda: self._try_to_read(size))
        self._position += size
        return content

    def _try_to_read(self, size: int) -> bytes:
        place = self._place
        if self.closed:
            raise ValueError(f"The stream of {place} is closed.")
        try:
            if self._file is None:
                self._file = connect().arrow_filesystem(place.bucket).open_input_file(place.path)
            content = self._file.read_at(size, self._position)
        except OSError:
            self._file, content = None, b""
        # pyarrow neither notices a replaced object nor tells its failures apart. boto3 does both.
        if objects.version(place) != self._version:
            raise StorageError(f"{place} changed while it was being read. Run the command again.")
        if len(content) != size:
            raise PassingError("pyarrow could not read it")
        return content


@functools.cache
def _streams_to_close_at_exit() -> weakref.WeakSet[PatientStream]:
    """pyarrow reads ahead on its own threads, and one that enters Python during shutdown aborts it."""
    # Exit hooks run last first, and ours must run before the one that shuts pyarrow's S3 down.
    import pyarrow.fs  # noqa: F401

    streams: weakref.WeakSet[PatientStream] = weakref.WeakSet()

    @atexit.register
    def close_all() -> None:
        for stream in list(streams):
            stream.close()
        if streams:
            time.sleep(0.1)  # for those threads to find their streams closed; they cannot be joined

    return streams
