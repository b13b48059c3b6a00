"""A head's weights in safetensors files. Tables are stored by global row, so any group can read them."""

import uuid
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from pydantic import BaseModel
from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor

from gaedist.errors import UserError
from gaedist.models import Head
from gaedist.parallel.group import Group
from gaedist.storage import Place


class Snapshot(BaseModel):
    """It exists only once a manifest names it, and that is written after all its files."""

    name: str
    blocks: dict[
        str, list[tuple[int, int]]
    ]  # for each table, each file's first row and the one past its last


@dataclass(frozen=True)
class Snapshots:
    folder: Place
    group: Group

    def save(self, label: str, head: Head, optimizer: Mapping[str, Tensor] | None = None) -> Snapshot:
        """With the optimiser's state for the dense weights, that of the tables is saved too."""
        # A fresh name, so that files of an attempt that died cannot mix with these.
        name = f"{label}-{self.group.gather(uuid.uuid4().hex[:8])[0]}"
        if self.group.leads:
            _write(self.folder / name / "dense.safetensors", {**head.state_dict(), **(optimizer or {})})
        written: dict[str, list[tuple[int, int]]] = {}
        for table, embedding in head.embeddings().items():
            tensors = embedding.state._asdict() if optimizer else {"values": embedding.table.values}
            written[table], start = [], embedding.table.owned.start
            for block in embedding.table.owned_blocks():
                written[table].append((start + block.start, start + block.stop))
                file = self._block_file(name, table, start + block.start)
                _write(file, {part: tensor[block] for part, tensor in tensors.items()})
        by_worker = self.group.gather(written)
        return Snapshot(
            name=name, blocks={t: [block for each in by_worker for block in each[t]] for t in written}
        )

    def load(self, snapshot: Snapshot, head: Head, optimizer: Mapping[str, Tensor] | None = None) -> None:
        dense = _read(self.folder / snapshot.name / "dense.safetensors")
        for name, tensor in {**head.state_dict(), **(optimizer or {})}.items():
            tensor.copy_(dense[name])
        for table, embedding in head.embeddings().items():
            tensors = embedding.state._asdict() if optimizer else {"values": embedding.table.values}
            owned = embedding.table.owned
            for first, last in snapshot.blocks[table]:
                low, high = max(first, owned.start), min(last, owned.stop)
                if low < high:
                    block = _read(self._block_file(snapshot.name, table, first))
                    for part, tensor in tensors.items():
                        tensor[low - owned.start : high - owned.start] = block[part][
                            low - first : high - first
                        ]
            embedding.table.changed()

    def prune(self, keep: Collection[str]) -> None:
        if self.group.leads:
            for name in set(self.folder.children()) - set(keep):
                (self.folder / name).delete()

    def _block_file(self, name: str, table: str, first_row: int) -> Place:
        return self.folder / name / f"{table}-{first_row:010}.safetensors"


def _write(file: Place, tensors: Mapping[str, Tensor]) -> None:
    file.write_bytes(save({name: tensor.detach().to("cpu", copy=True) for name, tensor in tensors.items()}))


def _read(file: Place) -> dict[str, Tensor]:
    try:
        return load(file.read_bytes())
    except (FileNotFoundError, SafetensorError):
        raise UserError(
            f"{file} is missing or damaged, so the run's weights are incomplete. "
            "Restore it from a copy, or train into a new folder."
        ) from None
