"""The boto3 calls behind a place. Each is one try, and safe to repeat."""

from __future__ import annotations

import errno
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from gaedist.errors import UserError
from gaedist.storage.s3.connection import connect
from gaedist.storage.s3.failures import PassingError, status_of

if TYPE_CHECKING:
    from gaedist.storage.s3.place import S3Place

KEYS_PER_REQUEST = 1000  # S3's limit, for listing and for deleting


class Version(NamedTuple):
    """One content of an object."""

    etag: str
    size: int

    @property
    def checksum(self) -> str:
        return f"etag:{self.etag}:{self.size}"


def version(place: S3Place) -> Version:
    client = connect().client
    try:
        reply = client.head_object(Bucket=place.bucket, Key=_key_to_read(place))
    except client.exceptions.ClientError as error:
        if status_of(error) == 404:
            # A reply to HEAD has no body to say whether it is the bucket that is missing.
            connect().bucket_region(place.bucket)
        raise
    return Version(reply["ETag"].strip('"'), reply["ContentLength"])


def read(place: S3Place, **options: str) -> bytes:
    client = connect().client
    try:
        return client.get_object(Bucket=place.bucket, Key=_key_to_read(place), **options)["Body"].read()
    except client.exceptions.ClientError as error:
        if status_of(error) == 416:  # the range starts past the end
            return b""
        raise


def keys_below(folder: S3Place, *, recursive: bool) -> list[str]:
    """Without ``recursive``, a subfolder stands for all that it holds."""
    paginator = connect().client.get_paginator("list_objects_v2")
    pages = paginator.paginate(
        Bucket=folder.bucket,
        Prefix=f"{folder.key}/".lstrip("/"),  # the slash keeps a/bc out of a/b
        Delimiter="" if recursive else "/",
        PaginationConfig={"PageSize": KEYS_PER_REQUEST},
    )
    return list(pages.search("[Contents[].Key, CommonPrefixes[].Prefix][]"))


def download(place: S3Place, expected: Version, path: Path) -> None:
    s3 = connect()
    with path.open("wb") as file:
        s3.transfer_client.download_fileobj(place.bucket, place.key, file, Config=s3.transfer_config)
    # boto3's transfers take no If-Match from their caller.
    if version(place) != expected:
        raise PassingError("the object keeps changing")


def upload(path: Path, place: S3Place) -> None:
    s3 = connect()
    s3.transfer_client.upload_file(str(path), place.bucket, _key_to_write(place), Config=s3.transfer_config)


def copy(source: S3Place, target: S3Place) -> None:
    """The bytes stay within the store."""
    s3 = connect()
    original = {"Bucket": source.bucket, "Key": source.key}
    s3.transfer_client.copy(original, target.bucket, _key_to_write(target), Config=s3.transfer_config)


def delete(bucket: str, keys: list[str]) -> None:
    client = connect().client
    for start in range(0, len(keys), KEYS_PER_REQUEST):
        batch = [{"Key": key} for key in keys[start : start + KEYS_PER_REQUEST]]
        reply = client.delete_objects(Bucket=bucket, Delete={"Objects": batch, "Quiet": True})
        # A batch reports its failures in a successful reply. Alone, each raises its own error.
        for failure in reply.get("Errors", []):
            client.delete_object(Bucket=bucket, Key=failure["Key"])


def _key_to_read(place: S3Place) -> str:
    if not place.key:
        raise FileNotFoundError(errno.ENOENT, "A bucket is not a file", str(place))
    return place.key


def _key_to_write(place: S3Place) -> str:
    if not place.key:
        raise UserError(f"{place} is a bucket. Name a file in it: {place}/name.")
    return place.key
