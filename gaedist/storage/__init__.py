"""Files and folders, on a local disk or on S3, behind one interface."""

import os

from gaedist.storage.base import Place
from gaedist.storage.local import LocalPlace

PathLike = str | os.PathLike[str] | Place

__all__ = ["LocalPlace", "PathLike", "Place", "place"]


def place(path: PathLike) -> Place:
    """The file or folder that a user's path or URL names."""
    if isinstance(path, Place):
        return path
    return LocalPlace.of(path)
