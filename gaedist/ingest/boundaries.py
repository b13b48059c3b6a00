"""Where rows end in a text file, although a line break inside quotes ends none."""

from __future__ import annotations

import re
from functools import cache

from gaedist.ingest.dialect import Dialect

# A carriage return at the very end may be half of a line end.
_END = rb"(?:\r?\n|\r(?=[^\n]))"


class Boundaries:
    """Follows Arrow's parser, for which a quote opens only at the start of a cell."""

    def __init__(self, dialect: Dialect) -> None:
        self._dialect = dialect
        escape = rb"\\" if dialect.escape else b""
        escaped = rb"|\\." if dialect.escape else b""
        in_cell = rb"[^%s\r\n]" % re.escape(dialect.separator.encode())
        to_closing_quote = rb'(?:[^"%s]++|""%s)*+"' % (escape, escaped)
        cells = rb'(?:[^"\r\n%s]++%s|(?<=%s)"|"%s)*+' % (escape, escaped, in_cell, to_closing_quote)
        row = (cells if dialect.quoted else rb"[^\r\n]*+") + _END
        self._row = re.compile(row, re.DOTALL)
        self._rows = re.compile(rb"(?:%s)*+" % row, re.DOTALL)
        self._rest_of_quoted_row = re.compile(to_closing_quote + row, re.DOTALL)

    def after_rows(self, data: bytes, count: int) -> int:
        """The end of the first rows of data that starts with a row."""
        end = 0
        for _ in range(count):
            row = self._row.match(data, end)
            end = row.end() if row else len(data)
        return end

    def after_all_rows(self, data: bytes) -> int:
        rows = self._rows.match(data)
        return rows.end() if rows else 0

    def some_row_start(self, window: bytes) -> int | None:
        """A place where a row surely starts, in two longest rows' worth of bytes from anywhere in a file.

        The first line break is either inside quotes or not. Both readings are followed until they end a row
        at the same place, which is mostly the next line. None if they never do.
        """
        line_end = re.search(_END, window)
        if line_end is None or self._dialect.escape:
            return None
        start = line_end.end()
        has_quotes = self._dialect.quoted and b'"' in window
        if not (has_quotes and (other := self._rest_of_quoted_row.match(window, start))):
            return start if 2 * start <= len(window) else None  # a quoted cell would have closed by now
        behind, ahead = start, other.end()
        while (quote := window.find(b'"', behind, ahead)) >= 0:
            row = self._row.match(window, max(behind, window.rfind(b"\n", behind, quote) + 1))
            if row is None:
                return None
            behind, ahead = sorted((row.end(), ahead))
        return ahead


boundaries_of = cache(Boundaries)


def count_lines(data: bytes) -> int:
    """Line ends of any kind."""
    returns = data.count(b"\r") - data.count(b"\r\n") if b"\r" in data else 0
    return data.count(b"\n") + returns
