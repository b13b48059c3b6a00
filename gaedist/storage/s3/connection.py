"""Where S3 is and who we are. boto3 works out both; pyarrow and the workers are told."""

from __future__ import annotations

import functools
import os
from contextlib import suppress
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from gaedist.errors import UserError
from gaedist.storage.s3 import settings

if TYPE_CHECKING:
    import pyarrow.fs

FORWARDED = (*settings.NAMES, "AWS_REQUEST_CHECKSUM_CALCULATION", "AWS_RESPONSE_CHECKSUM_VALIDATION")


class Connection:
    """Clients that the threads of one process share."""

    def __init__(self) -> None:
        from boto3.s3.transfer import TransferConfig
        from botocore.exceptions import NoCredentialsError

        self._session = _new_session()
        self.endpoint = _custom_endpoint(self._session)
        self._credentials = self._session.get_credentials()
        if self._credentials is None:
            raise NoCredentialsError
        self.client = self._new_client(attempts=1)  # ``patiently`` does the retries
        # One throttled part should not send a large transfer back to its start.
        self.transfer_client = self._new_client(attempts=3)
        self.transfer_config = TransferConfig(num_download_attempts=2)

    def _new_client(self, attempts: int) -> Any:
        from botocore.config import Config

        config = Config(
            retries={"mode": "standard", "total_max_attempts": attempts},
            connect_timeout=settings.timeout_seconds(),
            read_timeout=settings.timeout_seconds(),
            max_pool_connections=32,
        )
        return self._session.client("s3", config=config)

    def bucket_region(self, bucket: str) -> str:
        """Raises boto3's error if there is no such bucket."""
        from botocore.exceptions import ClientError

        try:
            reply = self.client.head_bucket(Bucket=bucket)
        except ClientError as error:
            reply = error.response
            # A role that is limited to a prefix is refused here, but is still told the region.
            if reply["ResponseMetadata"]["HTTPStatusCode"] != 403:
                raise
        headers = reply["ResponseMetadata"]["HTTPHeaders"]
        return headers.get("x-amz-bucket-region") or self.client.meta.region_name

    def arrow_filesystem(self, bucket: str) -> pyarrow.fs.S3FileSystem:
        """pyarrow's client, with the credentials of this moment. It cannot renew them."""
        from pyarrow.fs import AwsStandardS3RetryStrategy, S3FileSystem

        credentials = self._credentials.get_frozen_credentials()
        return S3FileSystem(
            access_key=credentials.access_key,
            secret_key=credentials.secret_key,
            session_token=credentials.token,
            endpoint_override=self.endpoint,
            region=self.bucket_region(bucket),  # unlike boto3, pyarrow follows no redirect
            connect_timeout=settings.timeout_seconds(),
            request_timeout=max(settings.timeout_seconds(), 1),
            retry_strategy=AwsStandardS3RetryStrategy(max_attempts=1),
        )


def connect() -> Connection:
    """This process's connection. It is made anew after a fork or a change of the AWS variables."""
    variables = frozenset((name, os.getenv(name)) for name in os.environ if name.startswith("AWS_"))
    return _connection_for(os.getpid(), variables, settings.timeout_seconds())


@functools.lru_cache(maxsize=4)
def _connection_for(*_circumstances: object) -> Connection:
    return Connection()


def s3_environment() -> dict[str, str]:
    """The variables that lead another machine to the same store. None of them is a secret.

    A profile is replaced by its endpoint and region, because that machine may not have it.
    """
    found = {name: os.environ.get(name) for name in FORWARDED}
    # Local work must go on without boto3, or with a broken AWS set-up, which any use of S3 reports.
    with suppress(Exception):
        session = _new_session()
        found["AWS_ENDPOINT_URL_S3"] = _custom_endpoint(session)
        found["AWS_REGION"] = found["AWS_DEFAULT_REGION"] = session.region_name
    return {name: value for name, value in found.items() if value}


def _new_session() -> Any:
    import boto3

    # Kubernetes service accounts set AWS_REGION, which boto3 does not read by itself.
    return boto3.Session(region_name=os.environ.get("AWS_REGION") or None)


def _custom_endpoint(session: Any) -> str | None:
    """The endpoint that a variable or the profile names, or None for AWS's own."""
    from botocore import UNSIGNED
    from botocore.config import Config

    def endpoint(ignore_configured: bool) -> str:
        # An unsigned client does not go looking for credentials.
        config = Config(signature_version=UNSIGNED, ignore_configured_endpoint_urls=ignore_configured or None)
        return session.client("s3", config=config).meta.endpoint_url

    fix = "Set it to a URL such as http://minio:9000, with no user name or password."
    try:
        configured = endpoint(ignore_configured=False)
    except ValueError:
        raise UserError(f"The S3 endpoint (AWS_ENDPOINT_URL) is not a URL. {fix}") from None
    if "@" in urlsplit(configured).netloc:
        raise UserError(f"The S3 endpoint (AWS_ENDPOINT_URL) holds credentials. {fix}")
    return None if configured == endpoint(ignore_configured=True) else configured.rstrip("/")
