"""A chunk on its way through the checks. It loses rows, and still knows the line of each that is left."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from gaedist.errors import UserError
from gaedist.ingest.table import HOW_TO_SKIP, Chunk, among
from gaedist.ingest.values import BadValueError


class Rows:
    def __init__(self, roles: Sequence[str], chunk: Chunk, skip_bad: bool) -> None:
        self.columns = dict(zip(roles, chunk.columns, strict=True))
        self.skipped = Counter(chunk.skipped)
        self._locate, self._skip_bad = chunk.locate, skip_bad

    def drop(self, is_dropped: pa.Array, reason: str) -> None:
        if is_dropped.true_count:
            self.skipped[reason] += is_dropped.true_count
            kept = pc.indices_nonzero(pc.invert(is_dropped))
            self.columns = {role: column.take(kept) for role, column in self.columns.items()}
            self._locate = among(kept, self._locate)

    def convert_all(self, convert: Callable[[str, pa.Array], pa.Array]) -> None:
        """A bad value stops the reading with its file and line, or costs its row."""
        for role in list(self.columns):
            while True:
                if not len(self.columns[role]):  # whatever its type, it has no value to blame
                    self.columns[role] = pa.array([], pa.string())
                try:
                    self.columns[role] = convert(role, self.columns[role])
                    break
                except BadValueError as bad:
                    if not (self._skip_bad and bad.find_all):
                        raise self._blame(role, bad) from None
                    self.drop(bad.find_all(), "bad_rows")

    def _blame(self, role: str, bad: BadValueError) -> UserError:
        column = self.columns[role]
        value = f" {str(column[bad.index])[:60]!r}" if column[bad.index].is_valid else ""
        way_out = HOW_TO_SKIP if bad.find_all else ""
        return UserError(f"{self._locate(bad.index)}: the {role}{value} {bad.problem}{way_out}")
