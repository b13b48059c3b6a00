"""``submit``."""

import json
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import urlsplit

from gaedist import progress
from gaedist.api.options import NO_FILE, FileOptions, GraphOptions, spelt
from gaedist.api.settings import config_bytes
from gaedist.errors import UserError
from gaedist.ingest.domains import domain_prefix
from gaedist.models.user_code import file_and_class, names_code
from gaedist.storage import LocalPlace, place, s3_environment

_SHARED = {spelt(name): kind for name, kind in GraphOptions.__annotations__.items()}
FLAGS = {"--all", "--blend", "--json", "--overwrite", "--refit", "--include-seen", "--help", "-h"} | {
    name for name, kind in _SHARED.items() if kind is bool
}
"""The options that take no value."""
FILE_OPTIONS = {spelt(name) for name in FileOptions.__annotations__}
PATH_OPTIONS = {
    "--out",
    "--config",
    "--model",
    "--from",
    "--history",
    "--new-items",
    "--allow",
    "--deny",
    "--beside",
}
PATH_OPTIONS |= FILE_OPTIONS
MANY_VALUES = {"--user", "--item", "--at", "--beside"}


def submit(
    command: Sequence[str | os.PathLike[str] | int],
    address: str,
    *,
    detach: bool = False,
    shared_disk: bool = False,
) -> dict[str, Any]:
    """Run a command as a job on a Ray cluster, and show its logs on stderr.

    Args:
        command: Its words, such as ``["train", "s3://bucket/graph", "--out", "s3://bucket/run"]``.
        address: The cluster's dashboard, such as ``http://127.0.0.1:8265``.
        detach: Return as soon as the job is submitted.
        shared_disk: The cluster sees this machine's files under the same paths.

    Returns:
        ``job``, ``status`` and ``exit_code``; and, if the command has ``--json``, its result too.
    """
    url = urlsplit(address if "://" in address else f"http://{address}")
    if url.scheme not in ("http", "https") or url.username:
        raise UserError(
            "--address is the dashboard's URL, such as http://127.0.0.1:8265, with no password in it."
        )
    with TemporaryDirectory() as files:
        words = for_cluster([str(word) for word in command], Path(files), shared_disk)
        os.environ.setdefault("RAY_AUTH_MODE", "token")
        from gaedist.runtime.jobs import Jobs

        jobs = Jobs(url.geturl())
        endpoint = {name: value for name, value in s3_environment().items() if name.startswith("AWS_")}
        job = jobs.start(words, Path(files), endpoint)
    progress.say(f"Submitted job {job}. It runs on without this client; 'ray job stop {job}' ends it.")
    if detach:
        return {"job": job, "status": "SUBMITTED", "exit_code": 0}

    output: list[str] = []

    def show(text: str) -> None:
        output.append(text)
        print(text, end="", file=sys.stderr, flush=True)

    ending = jobs.follow(job, show)
    result = _last_json("".join(output)) if "--json" in words else {}
    return {**result, "job": job, **ending._asdict()}


def for_cluster(command: Sequence[str], files: Path, shared_disk: bool) -> list[str]:
    """The command with paths that the cluster can see. A local config or model is copied into ``files``."""
    if not command or command[0] == "submit":
        raise UserError(
            "Give the command to run after '--', as in: gaedist submit --address URL -- train ..."
        )
    if command[0] == "compare" and not any(word.partition("=")[0] == "--out" for word in command):
        raise UserError("A job's own folder is not kept. Give compare an --out.")
    words = [part for word in command for part in (word.split("=", 1) if word.startswith("--") else [word])]
    for position, option in _paths(words):
        if option == "--model":
            words[position] = _sent_along(words[position], files)
            continue
        domain = domain_prefix(words[position])
        path = place(words[position].removeprefix(domain))
        if not isinstance(path, LocalPlace) or (
            option in FILE_OPTIONS and words[position].lower() == NO_FILE
        ):
            continue
        if option == "--config":
            words[position] = "config.yaml"
            (files / words[position]).write_bytes(config_bytes(path))
        elif shared_disk:
            words[position] = f"{domain}{path}"
        else:
            raise UserError(
                f"The cluster cannot see the local path {path}. Use an s3:// path, "
                "or add --shared-disk if all nodes share this file system."
            )
    return words


def _sent_along(model: str, files: Path) -> str:
    if not names_code(model):
        return model
    file, class_name = file_and_class(model)
    if not isinstance(file, LocalPlace):
        return model
    # In a folder of its own, where the job cannot import it in place of a library with the same name.
    (files / "model").mkdir(exist_ok=True)
    (files / "model" / file.name).write_bytes(file.read_bytes())
    return f"model/{file.name}:{class_name}"


def _paths(words: Sequence[str]) -> Iterator[tuple[int, str | None]]:
    """The position of each path, with its option. Every argument that belongs to no option is a path."""
    option = None
    for position, word in enumerate(words[1:], 1):
        if word.startswith("-") and not word[1:].isdigit():
            option = None if word in FLAGS else word
            continue
        if option is None or option in PATH_OPTIONS:
            yield position, option
        if option not in MANY_VALUES:
            option = None


def _last_json(output: str) -> dict[str, Any]:
    for line in reversed(output.splitlines()):
        with suppress(ValueError):
            if line.startswith("{"):
                return dict(json.loads(line))
    return {}
