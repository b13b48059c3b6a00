"""Several domains of items over shared users. Their data is given as ``NAME=PATH``, or as a dict."""

import re
from numbers import Number

import pyarrow as pa
import pyarrow.compute as pc

from gaedist.errors import UserError
from gaedist.ingest.files import matches
from gaedist.ingest.frames import Data, parts_of
from gaedist.storage import place

_NAME = r"[\w-]+"


def by_domain(data: Data) -> dict[str, Data]:
    """Empty unless the data names domains. A path that exists is never taken for one."""
    if isinstance(data, dict):
        if any(isinstance(part, Number) for each in data.values() for part in parts_of(each)):
            raise UserError("Cannot read columns from a dict, whose keys name domains. Pass a data frame.")
        if bad := [name for name in data if not re.fullmatch(_NAME, str(name))]:
            raise UserError(f"A domain's name has only letters, digits, _ and -, unlike {bad[0]!r}.")
        return {str(name): each for name, each in data.items()}
    parts, domains = parts_of(data), dict[str, list[str]]()
    for part in parts:
        if isinstance(part, str) and (prefix := domain_prefix(part)):
            domains.setdefault(prefix[:-1], []).append(part.removeprefix(prefix))
    if domains and sum(map(len, domains.values())) < len(parts):
        raise UserError("Only some of the data is DOMAIN=PATH with a path that exists. Give all of it so.")
    return dict(domains)


def domain_prefix(word: str) -> str:
    """``NAME=``, or nothing if the word is a plain path."""
    named = re.fullmatch(f"({_NAME}=)(.+)", word)
    is_named = named and (named[2].startswith("s3://") or (_exists(named[2]) and not _exists(word)))
    return named[1] if named and is_named else ""


def qualified(domain: str, ids: pa.Array) -> pa.Array:
    """Two domains may use one id for different items."""
    return pc.binary_join_element_wise(domain, ids.cast(pa.string()), ":")


def unqualified(ids: pa.Array) -> dict[str, pa.Array]:
    """The columns ``domain`` and ``item``."""
    parts = pc.extract_regex(ids.cast(pa.string()), "(?s)^(?:(?P<domain>[^:]*):)?(?P<item>.*)$")
    return {name: pc.struct_field(parts, name) for name in ("domain", "item")}


def _exists(path: str) -> bool:
    return any(each.is_file() or each.children() for each in matches(place(path)))
