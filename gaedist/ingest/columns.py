"""Which column holds the user, the item and each of the other roles."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping

from gaedist.errors import UserError
from gaedist.ingest.table import Table, show_rows
from gaedist.ingest.times import date_orders

ROLES = ("user", "item", "rating", "count", "event", "time", "text", "type")
NUMBERS = {"rating", "count"}
_PLAIN_ORDER = ("user", "item", "rating", "time")

_USERS = "user customer cust reviewer member visitor client account"
_ITEMS = "item movie product book business artist song track article game anime video recipe film app"
# For each role, groups of names in simplified spelling. A name in an earlier group wins.
_USUAL_NAMES = {
    "user": [
        ["userid", "uid"],
        ["user"],
        [f"{noun}id" for noun in _USERS.split()],
        [*_USERS.split(), "username"],
    ],
    "item": [
        ["itemid", "iid"],
        ["item"],
        [*(f"{noun}id" for noun in _ITEMS.split()), "asin", "isbn", "sku"],
        _ITEMS.split(),
    ],
    "rating": [
        ["rating", "ratings"],
        ["stars", "overall", "bookrating", "userrating", "starrating"],
        ["score"],
    ],
    "time": [
        ["timestamp", "unixreviewtime"],
        ["time", "datetime", "date", "ts"],
        ["ratedat", "createdat", "eventtime", "eventtimestamp", "eventdate"],
    ],
    "count": [
        ["count", "counts", "plays", "playcount", "listens", "listencount"],
        ["clicks", "views", "quantity"],
    ],
    "event": [["event", "eventtype", "eventname"], ["action", "behavior", "behaviortype", "interactiontype"]],
    "text": [["reviewtext", "reviewbody"]],
}
# These count only in a table of links: elsewhere a "target" may be a rating, and a "type" anything.
SOURCES = ("source", "src", "from", "truster", "follower", "citing")
TARGETS = ("target", "dst", "destination", "to", "trustee", "followee", "friend", "cited")
_LINK_NAMES = {
    "user": [[*SOURCES, *(f"{name}id" for name in SOURCES)]],
    "item": [[*TARGETS, *(f"{name}id" for name in TARGETS)]],
    "count": [["weight"]],
    "type": [["type", "edgetype", "linktype", "relation", "relationtype"]],
}
ROW_NUMBERS = re.compile(r"|index|unnamed0|indexlevel\d+")
_NUMBER = re.compile(r"[+-]?(\d+([.,]\d*)?|\.\d+)(e[+-]?\d+)?", re.IGNORECASE)
_AMAZON_REVIEWER = re.compile(r"A[0-9A-Z]{7,}")
_AMAZON_PRODUCT = re.compile(r"B[0-9A-Z]{9}|\d{1,9}[\dX]")
# Ratings stay below this, and Unix times have been above it since 1973.
TIME_LIKE = 1e8


def simplify(name: str) -> str:
    """``User-ID``, ``user_id`` and ``userId`` are one name."""
    return re.sub(r"[\W_]", "", name.casefold())


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell.strip()) is not None


def role_of(name: str) -> str | None:
    simple = simplify(name)
    return next((role for role, groups in _USUAL_NAMES.items() for group in groups if simple in group), None)


def names_ends(names: Iterable[str]) -> bool:
    """Whether these are the names of a source and a target, with no user or item among them."""
    simple = set(map(simplify, names))
    has_ends = all(simple & {*_LINK_NAMES[role][0]} for role in ("user", "item"))
    return has_ends and not {"user", "item"} & set(map(role_of, simple))


def holds_whole_floats(table: Table, position: int) -> bool:
    """Whether a text file spells a column of whole numbers as 7.0, as pandas does once it has had a gap."""
    cells = _cells(table, position)
    return table.types is None and len(cells) >= 10 and all(re.fullmatch(r"-?\d+\.0", cell) for cell in cells)


def check_roles(given: Mapping[str, str]) -> None:
    for role, name in given.items():
        if role not in ROLES:
            raise UserError(
                f"--columns has no role {role!r}. The roles are {', '.join(ROLES)}, source and target."
            )
        if role in ("user", "item") and not name:
            raise UserError(f"The {role} column cannot be ignored. Name it with --columns {role}=NAME.")


def choose_columns(
    table: Table, given: Mapping[str, str], needs_events: bool, are_links: bool
) -> dict[str, int]:
    """Positions from 0 for the roles that the table has, in the order of ``ROLES``."""
    chosen = {role: _find_given(table, role, name) for role, name in given.items() if name}
    if len(set(chosen.values())) < len(chosen):
        raise _ask(table, "cannot use one column for two roles")
    for role, name in (table.layout.roles if table.layout else {}).items():
        if role not in given and not (role in NUMBERS and given.keys() & NUMBERS):
            chosen.setdefault(role, _find_given(table, role, name))
    # A row has one number at most, so a word on ratings or counts settles both.
    settled = {*given, *chosen, *(NUMBERS if NUMBERS & {*given, *chosen} else ())}
    open_roles = [role for role in ROLES if role not in settled and (role != "event" or needs_events)]
    if table.names is None:
        chosen |= _by_position(table, open_roles, chosen)
    else:
        usual = {role: _USUAL_NAMES.get(role, []) for role in ROLES}
        if are_links:
            usual |= {role: groups + usual[role] for role, groups in _LINK_NAMES.items()}
        chosen |= _by_name(table, {role: usual[role] for role in open_roles}, chosen)
    if chosen.keys() >= NUMBERS:
        raise _ask(table, "cannot give both ratings and counts")
    if needs_events and "event" not in chosen:
        raise UserError(
            f"{table.label} has no column with a usual name for the event types that have weights. "
            "Name it with --columns event=NAME" + start_of(table)
        )
    if "rating" in open_roles and not NUMBERS & chosen.keys() and not needs_events:
        _refuse_possible_ratings(table, chosen)
    if "time" in open_roles and table.folder_time is not None:
        chosen.setdefault("time", table.folder_time)
    return {role: chosen[role] for role in ROLES if role in chosen}


def column_name(table: Table, position: int) -> str:
    if position == table.folder_time:
        return "the folders' dates"
    return repr(table.names[position]) if table.names else f"column {position + 1}"


def _find_given(table: Table, role: str, name: str) -> int:
    for spelling in (str.strip, simplify):
        found = [at for at, known in enumerate(table.names or ()) if spelling(known) == spelling(name)]
        if len(found) == 1:
            return found[0]
        if found:
            raise _ask(table, f"has {len(found)} columns named {name!r}")
    if name.isdecimal() and 1 <= int(name) <= table.width:
        return int(name) - 1
    raise _ask(table, f"has no column {name!r} to use as the {role}")


def _by_name(table: Table, usual: dict[str, list[list[str]]], taken: dict[str, int]) -> dict[str, int]:
    names = table.names or ()
    free = {at: simplify(name) for at, name in enumerate(names) if at not in taken.values()}
    chosen = {}
    for role, groups in usual.items():
        if role == "count" and "rating" in chosen:
            continue
        matches = ([at for at, name in free.items() if name in group] for group in groups)
        found = next(filter(None, matches), [])
        if len(found) > 1:
            raise _ask(table, f"has several {role} columns: {', '.join(repr(names[at]) for at in found)}")
        if found:
            chosen[role] = found[0]
        elif role in ("user", "item"):
            raise _ask(table, f"has no column with a usual name for the {role}")
    return chosen


def _by_position(table: Table, roles: list[str], taken: dict[str, int]) -> dict[str, int]:
    """Assume user, item, rating, time if the values agree. Where both ids are named, assume nothing."""
    if "user" not in roles and "item" not in roles:
        return {}
    width = 1 + max(at for at in range(table.width) if _cells(table, at))
    order = ("item", "user", *_PLAIN_ORDER[2:]) if _has_amazon_item_first(table) else _PLAIN_ORDER
    chosen = {role: at for at, role in enumerate(order[:width]) if role in roles}
    fits = (
        2 <= width <= len(order)
        and not set(chosen.values()) & set(taken.values())
        and ("rating" not in chosen or _holds_ratings(table, chosen["rating"]))
        and ("time" not in chosen or _holds_times(table, chosen["time"]))
        # Without a digit in it, the first row may as well be a header with unusual names.
        and any(letter.isdigit() for letter in "".join(table.preview[0]))
    )
    if not fits:
        raise _ask(table, "has no header with usual names, and is not plainly user, item, rating, time")
    return chosen


def _has_amazon_item_first(table: Table) -> bool:
    """Amazon's files of 2018 start with the product, and those of 2014 with the reviewer."""
    pairs = [row[:2] for row in table.preview if table.width > 1]
    swapped = [
        _AMAZON_PRODUCT.fullmatch(first) and _AMAZON_REVIEWER.fullmatch(second) for first, second in pairs
    ]
    return 2 * sum(map(bool, swapped)) > len(pairs)


def _refuse_possible_ratings(table: Table, chosen: dict[str, int]) -> None:
    for at in sorted(set(range(table.width)) - set(chosen.values())):
        name = table.names[at] if table.names else None
        is_known = name is not None and (role_of(name) or ROW_NUMBERS.fullmatch(simplify(name)))
        if not is_known and _holds_ratings(table, at):
            raise UserError(
                f"{table.label} has no column with a usual name for ratings, but {column_name(table, at)} "
                f"holds numbers. If they are ratings, add --columns rating={name or at + 1}. "
                f"If they count events, such as plays, add --columns count={name or at + 1}. "
                "To use only who met which item, add --columns rating=" + start_of(table)
            )


def _cells(table: Table, position: int) -> list[str]:
    return [row[position] for row in table.preview if row[position]]


def _holds_ratings(table: Table, position: int) -> bool:
    """Mostly small numbers. A few bad cells are reported later, with their lines."""
    cells = _cells(table, position)
    return 2 * sum(is_number(cell) and not is_time(cell) for cell in cells) >= max(1, len(cells))


def _holds_times(table: Table, position: int) -> bool:
    cells = _cells(table, position)
    return 2 * sum(map(is_time, cells)) >= max(1, len(cells))


def is_time(cell: str) -> bool:
    return float(cell.replace(",", ".")) >= TIME_LIKE if is_number(cell) else bool(date_orders(cell))


def _ask(table: Table, problem: str) -> UserError:
    how = "by name or by position" if table.names else "by position"
    example = "user=NAME,item=NAME,rating=NAME" if table.names else "user=1,item=2,rating=3"
    return UserError(
        f"{table.label} {problem}. Say which column is which, {how}: --columns {example}" + start_of(table)
    )


def start_of(table: Table) -> str:
    return show_rows([table.names, *table.preview] if table.names else table.preview)
