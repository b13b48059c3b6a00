"""How the bytes of a text file become cells: compression, encoding, separator and quoting."""

from __future__ import annotations

import codecs
import csv
import io
import re
from dataclasses import dataclass
from itertools import accumulate

import pyarrow as pa

from gaedist.errors import UserError
from gaedist.ingest.table import NoRowsError, show_rows

MAX_LINE_BYTES = 1 << 20
SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars", " ": "spaces"}
_SAMPLE_LINES = 1000
_SAMPLE_LETTERS = 1 << 16
# Ids are a poor sample of a language, so rare encodings would often win by chance.
_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
_ENCODINGS += ["cp1252", "cp1251", "cp932", "cp949", "gb18030"]
_COMPRESSIONS = {b"\x1f\x8b": "gzip", b"BZh9": "bz2", b"\x28\xb5\x2f\xfd": "zstd"}
_COMPRESSIONS |= {b"BZh%d1AY&SY" % level: "bz2" for level in range(1, 9)}


@dataclass(frozen=True)
class Dialect:
    separator: str
    quoted: bool
    escape: str | None

    def split(self, text: str) -> list[list[str]]:
        """Cells of each row, without the spaces around them."""
        csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_BYTES))
        reader = csv.reader(
            io.StringIO(text, newline=""),
            delimiter=self.separator,
            quoting=csv.QUOTE_MINIMAL if self.quoted else csv.QUOTE_NONE,
            escapechar=self.escape,
            skipinitialspace=self.separator != " ",
        )
        return [[cell.strip() for cell in row] for row in reader]


def compression_of(stream: pa.NativeFile) -> str | None:
    start = stream.read(10)
    stream.seek(0)
    return next((name for magic, name in _COMPRESSIONS.items() if start.startswith(magic)), None)


def encoding_of(head: bytes, label: str) -> str:
    import chardet

    found = chardet.detect(head, max_bytes=len(head), include_encodings=_ENCODINGS)["encoding"]
    if found is None:
        raise UserError(f"{label} is neither text nor Parquet. Unpack it, or save it as CSV, TSV or Parquet.")
    encoding = codecs.lookup(found).name
    # A plain start may be followed by UTF-8, and Arrow skips a byte-order mark itself.
    return "utf-8" if encoding in ("ascii", "utf-8-sig") else encoding


def first_lines(head: bytes, encoding: str, label: str) -> str:
    """Enough whole lines to show the dialect and the header."""
    text = head.decode(encoding, "replace").lstrip("\ufeff").replace("\0", "")
    if not text.strip():
        raise NoRowsError(label, "is empty")
    lines = re.split(r"\r\n|\r|\n", text, maxsplit=_SAMPLE_LINES)[:_SAMPLE_LINES]
    if max(map(len, lines)) > MAX_LINE_BYTES:
        raise long_line_error(label)
    lines_that_fit = sum(letters <= _SAMPLE_LETTERS for letters in accumulate(map(len, lines)))
    return "\n".join(lines[: max(3, lines_that_fit)])


def dialect_of(sample: str, label: str) -> Dialect:
    import clevercsv

    found = clevercsv.Detector().detect(sample, delimiters=list(SEPARATORS))
    if found is None or found.delimiter not in SEPARATORS:
        raise UserError(
            f"{label} has no clear column separator. It needs a user and an item on each line, separated by "
            f"one of: {', '.join(SEPARATORS.values())}." + show_rows([[line] for line in sample.splitlines()])
        )
    # Quotes may first appear after the sample. Only TSV is often written with quotes as plain text.
    quoted = found.delimiter != "\t" or found.quotechar == '"' or '"' not in sample
    # A backslash that stands before no quote is part of an id, as in DOMAIN\user.
    escaped = found.escapechar == "\\" and '\\"' in sample
    return Dialect(found.delimiter, quoted, "\\" if escaped else None)


def long_line_error(label: str) -> UserError:
    return UserError(
        f"{label} has a line of more than {MAX_LINE_BYTES >> 20} MiB, or a quote that is never closed. "
        "Close the quote, or leave out the column with the long text."
    )
