"""How the lines of a text file become cells: separator and quoting."""

from __future__ import annotations

import csv
import io
from dataclasses import dataclass

from gaedist.errors import UserError
from gaedist.ingest.table import show_rows

MAX_LINE_BYTES = 1 << 20
SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars", " ": "spaces"}


@dataclass(frozen=True)
class Dialect:
    separator: str
    quoted: bool = False
    escape: str | None = None
    null: str | None = None
    """A word that stands, without quotes, for an empty cell."""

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
        return [["" if cell == self.null else cell.strip() for cell in row] for row in reader]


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


def is_one_column(sample: str) -> bool:
    """Whether most lines have no separator, unless at their end. Spaces may be part of an id."""
    lines = [line.rstrip(",;| ") for line in sample.splitlines() if line.strip()]
    return 2 * sum(any(mark in line for mark in SEPARATORS.keys() - {" "}) for line in lines) < len(lines)


def long_line_error(label: str) -> UserError:
    return UserError(
        f"{label} has a line of more than {MAX_LINE_BYTES >> 20} MiB, or a quote that is never closed. "
        "Close the quote, or leave out the column with the long text."
    )
