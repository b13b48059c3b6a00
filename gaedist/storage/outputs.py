"""Folders that a command fills, such as graphs and runs: whole or absent, resumable, never mixed up.

The content lies in a generation, a subfolder that the manifest names. The manifest is written last,
so a reader sees the earlier generation until the new one is complete.
"""

import json
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

from gaedist.errors import DivergedError, UserError
from gaedist.storage.base import Place

FORMAT_VERSION = 1
UNFINISHED = "unfinished.json"
CHECKPOINT = "checkpoint.json"
_OUR_FOLDERS = ("data-", "scratch-")

Json = dict[str, Any]


def read_json(file: Place) -> Json:
    try:
        return dict(json.loads(file.read_bytes()))
    except (ValueError, TypeError):
        raise UserError(f"{file} is damaged: it is not a JSON object. Restore it from a copy.") from None


def write_json(file: Place, content: Mapping[str, Any]) -> None:
    file.write_bytes(json.dumps(content, indent=1, allow_nan=False).encode())


def read_manifest(folder: Place, kind: str) -> Json:
    """The manifest of a finished output of this ``kind``, such as ``"run"``."""
    if not (folder / f"{kind}.json").is_file():
        if (folder / UNFINISHED).is_file():
            raise UserError(f"The {kind} at {folder} is not finished. Repeat its command to resume it.")
        raise UserError(f"There is no {kind} at {folder}: it has no {kind}.json.")
    manifest = read_json(folder / f"{kind}.json")
    if manifest.get("format") != FORMAT_VERSION:
        raise UserError(
            f"The {kind} at {folder} has format {manifest.get('format')}, and this gaedist reads format "
            f"{FORMAT_VERSION}. Upgrade gaedist."
        )
    return manifest


class Output:
    """One command's hold on its output folder."""

    def __init__(self, folder: Place, kind: str, overwrite: bool) -> None:
        self.folder, self.kind, self.overwrite = folder, kind, overwrite
        self.scratch = folder / f"scratch-{uuid.uuid4().hex[:8]}"  # workers can reach it; goes at the end
        self._manifest, self._unfinished = folder / f"{kind}.json", folder / UNFINISHED
        self._draft: Json | None = None

    @contextmanager
    def held(self) -> Iterator["Output"]:
        """Lock the folder. A draft outlives the command, unless the user must change something anyway."""
        self._refuse_foreign_files()
        with self.folder.lock():
            try:
                yield self
            except UserError as error:
                has_progress = self._draft and (self.folder / self._draft["data"] / CHECKPOINT).is_file()
                if self._draft and (isinstance(error, DivergedError) or not has_progress):
                    self._unfinished.delete()
                raise
            finally:
                with suppress(OSError):  # the next command sweeps again
                    self._sweep() if self._draft else self.scratch.delete()

    def finished(self, identity: Json) -> Json | None:
        """The manifest, if this very output is already there. Refuses to replace another."""
        if self.overwrite or not self._manifest.is_file():
            return None
        manifest = read_manifest(self.folder, self.kind)
        self._refuse_other(manifest["identity"], identity)
        return manifest

    def holds(self, identity: Json) -> Json | None:
        """The manifest, if this very output is already there."""
        manifest = read_json(self._manifest) if self._manifest.is_file() else {}
        return manifest if manifest.get("identity") == identity else None

    def reopen(self, manifest: Json) -> Place:
        """The published generation, for an output that can grow."""
        self._draft = {key: manifest[key] for key in ("kind", "identity", "data")}
        return self.folder / manifest["data"]

    def draft(self, identity: Json) -> Place:
        """The generation to fill: the one that the same command left unfinished, or a new one."""
        draft = read_json(self._unfinished) if self._unfinished.is_file() else None
        if draft and self._manifest.is_file() and draft["data"] == read_json(self._manifest)["data"]:
            draft = None  # its writer died just after publishing it
        if draft and not self.overwrite:
            self._refuse_other(draft["identity"], identity)
        if not draft or draft["identity"] != identity:
            draft = {"kind": self.kind, "identity": identity, "data": f"data-{uuid.uuid4().hex[:8]}"}
            write_json(self._unfinished, draft)
        self._draft = draft
        return self.folder / draft["data"]

    def publish(self, content: Json) -> Json:
        assert self._draft
        manifest = {"format": FORMAT_VERSION, **self._draft, **content}
        write_json(self._manifest, manifest)
        self._unfinished.delete()
        return manifest

    def _sweep(self) -> None:
        in_use = {read_json(file)["data"] for file in (self._manifest, self._unfinished) if file.is_file()}
        for name in self.folder.children():
            if _is_ours(name) and name not in in_use:
                (self.folder / name).delete()

    def _refuse_foreign_files(self) -> None:
        if self.folder.is_file():
            raise UserError(f"{self.folder} is a file, but a {self.kind} is a folder. Choose another --out.")
        for file in (self._manifest, self._unfinished):
            if file.is_file() and read_json(file).get("kind") == self.kind:
                return
        foreign = [name for name in self.folder.children() if not _is_ours(name) and name[0] != "."]
        if foreign:
            raise UserError(
                f"{self.folder} holds files that are no gaedist {self.kind}, such as {foreign[0]}. "
                "Choose a new or empty folder for --out."
            )

    def _refuse_other(self, stored: Json, wanted: Json) -> None:
        differences = [
            f"the {key} differs"
            if isinstance(stored.get(key) or wanted.get(key), list) and "." not in key
            else f"{key} was {_spell(stored.get(key))} and is now {_spell(wanted.get(key))}"
            for key in stored | wanted
            if stored.get(key) != wanted.get(key)
        ]
        if differences:
            raise UserError(
                f"{self.folder} holds another {self.kind}: {'; '.join(differences[:4])}. "
                "Choose another --out, or add --overwrite to replace it."
            )


def _is_ours(name: str) -> bool:
    tag = name.rpartition("-")[2]
    return name.startswith(_OUR_FOLDERS) and len(tag) == 8 and set(tag) <= set("0123456789abcdef")


def _spell(value: Any) -> str:
    return "the default" if value is None else str(value)
