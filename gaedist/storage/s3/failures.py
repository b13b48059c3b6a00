"""Which failures of S3 are worth another try, and what the user is told about the rest."""

import errno
import random
import time
from collections.abc import Callable
from typing import Any, TypeVar

from gaedist.errors import StorageError, UserError
from gaedist.storage.base import Place
from gaedist.storage.s3 import settings

Result = TypeVar("Result")

FIRST_PAUSE_SECONDS = 0.05
LONGEST_PAUSE_SECONDS = 2.0

# Passing failures that S3 reports with a status below 500.
PASSING_CODES = {"RequestTimeout", "SlowDown", "InternalError", "ConditionalRequestConflict", "NoSuchUpload"}


class PassingError(Exception):
    """This try failed, but the next may work."""


def patiently(place: Place, action: Callable[[], Result]) -> Result:
    """Run an action that is safe to repeat, until it works or our patience ends."""
    patience = settings.patience_seconds()
    first_failure = None
    pause = FIRST_PAUSE_SECONDS
    while True:
        try:
            return once(place, action)
        except PassingError as failure:
            first_failure = first_failure or time.monotonic()
            if time.monotonic() - first_failure > patience:
                raise StorageError(
                    f"S3 kept failing on {place} for {patience:g} s ({failure}). "
                    "Check the network and AWS_ENDPOINT_URL, then run the command again."
                ) from None
        # At random, so that throttled workers do not all return together.
        time.sleep(random.uniform(pause / 2, pause))
        pause = min(2 * pause, LONGEST_PAUSE_SECONDS)


def once(place: Place, action: Callable[[], Result]) -> Result:
    """Run an action, and turn boto3's errors into ours.

    Their text is dropped, because it can quote a key id, a token or a credential helper's output.
    """
    from boto3.exceptions import S3UploadFailedError
    from botocore import exceptions as boto
    from s3transfer.exceptions import RetriesExceededError, S3DownloadFailedError  # type: ignore[import-untyped]

    try:
        return action()
    except boto.ClientError as error:
        raise _explain_reply(place, error) from None
    except S3UploadFailedError as error:
        raise _explain_reply(place, error.__context__) from None
    except (
        boto.ConnectionError,
        boto.HTTPClientError,
        boto.IncompleteReadError,
        boto.FlexibleChecksumError,
        RetriesExceededError,
        S3DownloadFailedError,
    ) as error:
        raise PassingError(type(error).__name__) from None
    except boto.NoCredentialsError:
        raise UserError(
            f"There are no AWS credentials for {place}. Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, "
            "or AWS_PROFILE, or give every node a role."
        ) from None
    except boto.BotoCoreError as error:
        raise UserError(
            f"The AWS settings do not work for {place} ({type(error).__name__}). "
            "Check AWS_PROFILE, the AWS_* variables and ~/.aws, and log in again if your login has expired."
        ) from None


def status_of(error: Any) -> int:
    """The HTTP status of a boto3 ``ClientError``."""
    return error.response["ResponseMetadata"]["HTTPStatusCode"]


def _explain_reply(place: Place, error: Any) -> Exception:
    status = status_of(error)
    code = error.response.get("Error", {}).get("Code") or str(status)
    if code in PASSING_CODES or status in (408, 429) or (status >= 500 and code != "NotImplemented"):
        return PassingError(code)
    if code == "NoSuchBucket" or (status == 404 and error.operation_name == "HeadBucket"):
        return UserError(
            f"The bucket of {place} does not exist. Create it, or check its name and AWS_ENDPOINT_URL."
        )
    if status == 404:
        return FileNotFoundError(errno.ENOENT, "No such object", str(place))
    if status in (401, 403):
        return UserError(
            f"Access to {place} was denied ({code}). Check that the credentials are current and allow "
            "s3:ListBucket and s3:GetObject, and for writing s3:PutObject and s3:DeleteObject."
        )
    return UserError(
        f"S3 refused {error.operation_name} on {place} ({code}). "
        "Check the URL, the region and the endpoint, and that the credentials have not expired."
    )
