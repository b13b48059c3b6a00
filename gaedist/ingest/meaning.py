"""Whether the number beside a pair is a rating, a count, or only says that the pair met."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from gaedist.errors import UserError
from gaedist.ingest.columns import column_name, is_number, role_of, start_of
from gaedist.ingest.options import Meaning, ReadOptions
from gaedist.ingest.table import Table

_SAMPLE_VALUES = 5000
_ENOUGH_VALUES = 20
_LARGEST_SCALE = 100


def settle_meaning(
    table: Table, columns: Mapping[str, int], options: ReadOptions, expects_ratings: bool
) -> tuple[Meaning, dict[str, int]]:
    """The meaning, and the columns with the number's role changed to fit it.

    Clicks keep a ``count`` column if it tells which rows are clicks at all.
    """
    others = {role: at for role, at in columns.items() if role not in ("rating", "count")}
    position = columns.get("rating", columns.get("count"))
    meaning = options.meaning or ("counts" if options.event_weights else None)
    if options.event_weights and meaning != "counts":
        raise UserError(f"Weights for events make counts, so they cannot go with --meaning {meaning}.")
    if position is None:
        if table.layout and table.layout.rated_in_training:
            return "clicks", others
        if meaning == "ratings":
            raise UserError(
                f"{table.label} has no ratings. Name them with --columns rating=NAME" + start_of(table)
            )
        return meaning or "clicks", others

    is_named_rating = table.names is not None and role_of(table.names[position]) == "rating"
    is_stated = "rating" in columns and (is_named_rating or "rating" in options.columns)
    if is_stated and options.event_weights and not options.meaning:
        raise UserError(
            f"{table.label} has ratings, and events have weights. Ignore the ratings with --columns rating="
        )
    if meaning == "clicks" and is_stated:
        return meaning, others
    if meaning is None and "count" in columns:
        meaning = "counts"
    elif meaning is None:
        is_sure = (
            expects_ratings or "rating" in options.columns or (is_named_rating and table.layout is not None)
        )
        meaning = "ratings" if is_sure else _tell(table, position, is_named_rating)
    return meaning, {**others, "rating" if meaning == "ratings" else "count": position}


def _tell(table: Table, position: int, is_named_rating: bool) -> Meaning:
    values = _sample(table, position)
    if not values.size:
        return "ratings"
    distinct, counts = np.unique(values, return_counts=True)
    if not is_named_rating and distinct.tolist() == [1]:
        return "clicks"
    # Ratings crowd the middle or the top of a short scale. Counts crowd the bottom, and trail off.
    is_low = distinct[0] >= 0 and 10 * np.median(values) < distinct[-1] and len(distinct) > 10
    is_large = distinct[-1] > _LARGEST_SCALE
    is_whole = distinct[0] >= 0 and (distinct % 1 == 0).all()
    falls = counts[distinct > 0][:3]
    trails_off = is_whole and len(values) >= _ENOUGH_VALUES and 1 in distinct and (np.diff(falls) < 0).all()
    doubtful = is_low and is_large if is_named_rating else is_low or is_large or trails_off
    if doubtful:
        raise UserError(
            f"{table.label}: {column_name(table, position)} runs from {distinct[0]:g} to {distinct[-1]:g}, "
            f"with half of it up to {np.median(values):g}. That may be counts, such as plays, or ratings. "
            "Say which: --meaning counts, --meaning ratings or --meaning clicks" + start_of(table)
        )
    return "ratings"


def _sample(table: Table, position: int) -> np.ndarray:
    """Numbers from all over the first chunk, since the first few rows are often those of one user."""
    column = next(
        (chunk.columns[0] for chunk in table.read([position], skip_bad=True) if len(chunk.columns[0])),
        pa.nulls(0),
    )
    spread = column.take(
        np.linspace(0, len(column), min(len(column), _SAMPLE_VALUES), endpoint=False, dtype=np.int64)
    )
    cells = [
        cell.decode(errors="replace") if isinstance(cell, bytes) else cell for cell in spread.to_pylist()
    ]
    texts = [str(int(cell) if isinstance(cell, bool) else cell) for cell in cells]
    numbers = np.array([float(text.replace(",", ".")) for text in texts if is_number(text)])
    return numbers[np.isfinite(numbers)]
