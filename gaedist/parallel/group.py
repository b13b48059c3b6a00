"""The workers of one job, and what they say to each other. With one worker, nothing is sent."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import torch
import torch.distributed as dist
from torch import Tensor

from gaedist.errors import UserError

T = TypeVar("T")


@dataclass(frozen=True)
class Group:
    """All workers must call the same methods in the same order."""

    rank: int = 0
    size: int = 1
    device: torch.device = field(default_factory=lambda: torch.device("cpu"))

    @classmethod
    def alone(cls, gpu: bool = False) -> "Group":
        if gpu and not torch.cuda.is_available():
            raise UserError("--gpu was given, but PyTorch finds no GPU here. Leave --gpu out to use the CPU.")
        return cls(device=torch.device("cuda" if gpu else "cpu"))

    @classmethod
    def joined(cls, device: torch.device) -> "Group":
        """The workers of PyTorch's default process group."""
        return cls(dist.get_rank(), dist.get_world_size(), device)

    @property
    def leads(self) -> bool:
        return self.rank == 0

    def bounds(self, count: int) -> list[int]:
        """Cuts ``count`` things into a run for each worker. Runs may be empty."""
        return [count * rank // self.size for rank in range(self.size + 1)]

    def share(self, count: int) -> range:
        return range(*self.bounds(count)[self.rank : self.rank + 2])

    def sum(self, tensor: Tensor) -> Tensor:
        """Add up over the workers, in place."""
        if self.size > 1:
            dist.all_reduce(tensor)
        return tensor

    def broadcast(self, tensor: Tensor, source: int) -> Tensor:
        if self.size > 1:
            dist.broadcast(tensor, source)
        return tensor

    def swap(self, rows: Tensor, sent: Sequence[int], received: Sequence[int]) -> Tensor:
        """Send ``sent[r]`` consecutive rows to each worker ``r``, and take ``received[r]`` from it."""
        if self.size == 1:
            return rows
        result = rows.new_empty(sum(received), *rows.shape[1:])
        dist.all_to_all_single(result, rows.contiguous(), list(received), list(sent))
        return result

    def swap_counts(self, sent: Sequence[int]) -> list[int]:
        """How many rows each worker will send to this one."""
        ones = [1] * self.size
        return self.swap(torch.tensor(sent, device=self.device), ones, ones).tolist()

    def to_leader(self, rows: Tensor) -> Tensor:
        """All workers' rows, in their order, on the first worker; none on the others."""
        sent = [len(rows)] + [0] * (self.size - 1)
        return self.swap(rows, sent, self.swap_counts(sent))

    def gather(self, value: Any) -> list[Any]:
        """Every worker's value, on every worker. It travels as JSON."""
        if self.size == 1:
            return [value]
        text = torch.frombuffer(bytearray(json.dumps(value).encode()), dtype=torch.uint8).to(self.device)
        sent = [len(text)] * self.size
        received = self.swap_counts(sent)
        texts = self.swap(text.repeat(self.size), sent, received).cpu().split(received)
        return [json.loads(each.numpy().tobytes()) for each in texts]

    def in_step(self, batches: Iterable[T], empty: T) -> Iterator[T]:
        """This worker's batches, then ``empty`` until every worker has run out."""
        batches = iter(batches)
        while True:
            batch = next(batches, None)
            if not self.sum(torch.tensor(int(batch is not None), device=self.device)):
                return
            yield empty if batch is None else batch
