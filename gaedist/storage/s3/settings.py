"""The environment variables that tune S3 storage."""

import math
import os
import tempfile
from pathlib import Path

from gaedist.errors import UserError

NAMES = ("GAEDIST_CACHE", "GAEDIST_CACHE_GIB", "GAEDIST_S3_PATIENCE", "GAEDIST_S3_LEASE")


def cache_parent() -> Path:
    # Not the home folder, which a cluster often mounts over the network.
    return Path(os.environ.get("GAEDIST_CACHE") or tempfile.gettempdir()).expanduser().absolute()


def cache_bytes() -> int:
    return int(_positive_number("GAEDIST_CACHE_GIB", default=50) * 2**30)


def patience_seconds() -> float:
    """How long a failing call is tried again."""
    return _positive_number("GAEDIST_S3_PATIENCE", default=40)


def timeout_seconds() -> float:
    """How long one request may stay silent."""
    return min(patience_seconds() / 4, 10)


def lease_seconds() -> float:
    """How long a lock outlives its holder."""
    return _positive_number("GAEDIST_S3_LEASE", default=15)


def _positive_number(name: str, default: float) -> float:
    text = os.environ.get(name) or default
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not 0 < number < math.inf:
        raise UserError(f"{name} is {text!r}. Set it to a number above zero, such as {default}.")
    return number
