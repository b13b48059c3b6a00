"""Keeps text in a CSV file from becoming a spreadsheet formula, in a way that can be undone.

A value that starts like a formula gets an apostrophe in front. So does one that only looks as if that
had been done to it, which makes the mapping one to one: ``=x`` is written ``'=x``, and ``'=x`` is
written ``''=x``.
"""

import pyarrow as pa
import pyarrow.compute as pc

from gaedist.ingest.values import lowest_byte

_FORMULA = r"'*[=+\-@\t\r\n]"


def escape(text: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(text, f"^({_FORMULA})", r"'\1")


def unescape(text: pa.Array) -> pa.Array:
    if lowest_byte(text) > ord("'") or not pc.any(pc.starts_with(text, "'")).as_py():
        return text
    return pc.replace_substring_regex(text, f"^'({_FORMULA})", r"\1")
