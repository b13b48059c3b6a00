"""Files and folders, on a local disk or on S3, behind one interface."""

import os
import re

from gaedist.errors import UserError
from gaedist.storage.base import LOCK_NAME, Place
from gaedist.storage.local import LocalPlace
from gaedist.storage.s3 import S3Place, s3_environment

PathLike = str | os.PathLike[str] | Place

__all__ = ["LOCK_NAME", "LocalPlace", "PathLike", "Place", "S3Place", "place", "s3_environment"]


def place(path: PathLike) -> Place:
    """The file or folder that a user's path or URL names."""
    if isinstance(path, Place):
        return path
    text = os.fspath(path)
    # pathlib turns "s3://bucket" into "s3:/bucket", which would become a local folder named "s3:".
    if re.match(r"s3:/(?!/)", text):
        raise UserError("An S3 URL starts with s3://. Pass it as a string: a Path drops one of the slashes.")
    url = re.match(r"([a-zA-Z][a-zA-Z0-9+.-]*)://", text)
    if url is None:
        return LocalPlace.of(text)
    if url[1].lower() != "s3":
        raise UserError(f"{url[0]} URLs are not supported. Give a local path or s3://bucket/key.")
    return S3Place.of(text)
