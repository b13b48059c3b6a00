"""How the bytes of a file become text: compression and encoding."""

from __future__ import annotations

import codecs
import csv
import lzma
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import accumulate
from typing import NamedTuple

import pyarrow as pa

from gaedist.errors import StorageError, UserError
from gaedist.ingest.dialect import MAX_LINE_BYTES, long_line_error
from gaedist.ingest.table import NoRowsError
from gaedist.storage import Place

HEAD_BYTES = 2 << 20
COMPRESSED_NAME = r"(?:\.(?:gz|bz2|xz|zst))?"
_SAMPLE_LINES = 1000
_SAMPLE_LETTERS = 1 << 16
# Ids are a poor sample of a language, so rare encodings would often win by chance.
_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
_ENCODINGS += ["cp1252", "cp1251", "cp932", "cp949", "gb18030"]
_COMPRESSIONS = {b"\x1f\x8b": "gzip", b"BZh9": "bz2", b"\x28\xb5\x2f\xfd": "zstd", b"\xfd7zXZ\0": "xz"}
_COMPRESSIONS |= {b"BZh%d1AY&SY" % level: "bz2" for level in range(1, 9)}


class Head(NamedTuple):
    """The start of a text file."""

    file: Place
    label: str
    compression: str | None
    encoding: str
    content: bytes

    @classmethod
    def of(cls, file: Place, label: str) -> Head:
        with file.open() as stream, plain_errors(label):
            compression = compression_of(stream)
            content = decompressed(stream, compression).read(HEAD_BYTES)
        if not content:
            raise NoRowsError(label, "is empty")
        return cls(file, label, compression, _encoding_of(content, label), content)

    def shows_unicode(self) -> bool:
        return self.encoding.startswith("utf") and not (self.encoding == "utf-8" and self.content.isascii())

    def text(self) -> str:
        text = self.content.decode(self.encoding, "replace").lstrip("\ufeff").replace("\0", "")
        if not text.strip():
            raise NoRowsError(self.label, "is empty")
        return text

    def sample(self) -> str:
        """Enough whole lines to show the layout, the dialect and the header."""
        text = self.text()
        lines = re.split(r"\r\n|\r|\n", text, maxsplit=_SAMPLE_LINES)[:_SAMPLE_LINES]
        if max(map(len, lines)) > MAX_LINE_BYTES:
            raise long_line_error(self.label)
        lines_that_fit = sum(letters <= _SAMPLE_LETTERS for letters in accumulate(map(len, lines)))
        return "\n".join(lines[: max(3, lines_that_fit)])

    def estimate_rows(self) -> int:
        """Too low for a compressed file."""
        return self.content.count(b"\n") * (self.file.size() // len(self.content))


def compression_of(stream: pa.NativeFile) -> str | None:
    start = stream.read(10)
    stream.seek(0)
    return next((name for magic, name in _COMPRESSIONS.items() if start.startswith(magic)), None)


def decompressed(stream: pa.NativeFile, compression: str | None) -> pa.NativeFile:
    if compression == "xz":  # Arrow has no such codec
        return pa.PythonFile(lzma.LZMAFile(stream), mode="r")
    return pa.input_stream(stream, compression)


@contextmanager
def plain_errors(label: str) -> Iterator[None]:
    try:
        yield
    except StorageError:
        raise
    except PermissionError:
        raise UserError(f"{label} may not be read by this user. Change its permissions.") from None
    except UnicodeError as error:
        raise UserError(f"{label} changes its encoding part way ({error}). Save it as UTF-8.") from None
    except (pa.ArrowException, OSError, EOFError, lzma.LZMAError, csv.Error) as error:
        if "field limit" in str(error):
            raise long_line_error(label) from None
        raise damaged_error(label, error) from None


def damaged_error(label: str, error: BaseException) -> UserError:
    return UserError(
        f"{label} cannot be read: {error}. If it is damaged or cut short, copy or export it again."
    )


def _encoding_of(content: bytes, label: str) -> str:
    import chardet

    found = chardet.detect(content, max_bytes=len(content), include_encodings=_ENCODINGS)["encoding"]
    if found is None:
        raise UserError(f"{label} is neither text nor Parquet nor a workbook. Save it as CSV or Parquet.")
    encoding = codecs.lookup(found).name
    # A plain start may be followed by UTF-8.
    return "utf-8" if encoding in ("ascii", "utf-8-sig") else encoding
