"""Running a command as a job, through Ray's Jobs API."""

import asyncio
import logging
import os
import shlex
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

import aiohttp
from ray.exceptions import AuthenticationError
from ray.job_submission import JobStatus, JobSubmissionClient

from gaedist import progress
from gaedist.errors import UserError

PACKAGE = Path(__file__).resolve().parents[1]


class Ending(NamedTuple):
    status: str
    exit_code: int


class Jobs:
    def __init__(self, address: str) -> None:
        logging.getLogger("ray.dashboard.modules.dashboard_sdk").setLevel(logging.WARNING)
        logging.getLogger("ray._private.runtime_env.packaging").setLevel(logging.WARNING)
        try:
            # Ray lets its variables override the address that it is given.
            with patch.dict(os.environ, RAY_API_SERVER_ADDRESS=address):
                self._client = JobSubmissionClient(address)
        except AuthenticationError:
            raise UserError(
                f"The cluster at {address} refused this client: its token is missing or wrong. "
                "Put the cluster's token in RAY_AUTH_TOKEN, or in a file named by RAY_AUTH_TOKEN_PATH. "
                "For a cluster without tokens, set RAY_AUTH_MODE=disabled."
            ) from None
        except (OSError, RuntimeError):
            raise UserError(
                f"No Ray dashboard answers at {address}. Check the address, and any tunnel."
            ) from None

    def start(self, command: Sequence[str], files: Path, environment: Mapping[str, str]) -> str:
        """Ship this package, and ``files`` as the job's directory. Returns the job's id."""
        runtime_env: dict[str, Any] = {
            # Apart from the files, so that nodes keep their compiled kernels from job to job.
            "py_modules": [str(PACKAGE)],
            "working_dir": str(files),
            "excludes": ["__pycache__"],
            "env_vars": dict(environment),
        }
        entrypoint = shlex.join(["python", "-m", "gaedist", *command])
        return str(self._client.submit_job(entrypoint=entrypoint, runtime_env=runtime_env))

    def follow(self, job: str, show: Callable[[str], object]) -> Ending:
        """Show the job's output until it ends."""

        async def stream() -> None:
            async for text in self._client.tail_job_logs(job):
                show(text)

        try:
            asyncio.run(stream())
        except (RuntimeError, aiohttp.ClientError):
            progress.say(f"The stream of logs broke. Waiting for job {job} to end.")
        while not (info := self._client.get_job_info(job)).status.is_terminal():
            time.sleep(1)
        if info.status == JobStatus.SUCCEEDED:
            return Ending(info.status.value, 0)
        code = info.driver_exit_code
        if code is None:  # the command never ran, or its node was lost, so its logs do not say why
            progress.say(info.message or "")
        return Ending(info.status.value, 128 - code if code and code < 0 else code or 1)
