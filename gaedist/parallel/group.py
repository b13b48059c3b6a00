"""The workers of one job, and what they say to each other. With one worker, nothing is sent."""

import json
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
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
        return cls(device=torch.device("cuda", torch.cuda.current_device()) if gpu else torch.device("cpu"))

    @classmethod
    def joined(cls, device: torch.device) -> "Group":
        """The workers of PyTorch's default process group."""
        _calm_gloo_thread()
        if device.type == "cuda":
            torch.cuda.set_device(device)  # NCCL's sends and receives go by it
        group = cls(dist.get_rank(), dist.get_world_size(), device)
        group.sum(torch.zeros(1, device=device))  # NCCL needs all workers in the first call
        return group

    @property
    def leads(self) -> bool:
        return self.rank == 0

    def bounds(self, count: int) -> list[int]:
        """Cuts ``count`` things into a run for each worker. Runs may be empty."""
        return [count * rank // self.size for rank in range(self.size + 1)]

    def share(self, count: int) -> range:
        return range(*self.bounds(count)[self.rank : self.rank + 2])

    def sum(self, tensor: Tensor) -> Tensor:
        """The total over the workers. It may overwrite ``tensor``."""
        if self.size > 1 and tensor.numel():
            dist.all_reduce(tensor := tensor.contiguous())
        return tensor

    def sum_with_gradient(self, tensor: Tensor) -> Tensor:
        """Like ``sum``, within a loss. All workers' losses must depend on the result."""
        return tensor if self.size == 1 else _Sum.apply(self, tensor)

    def broadcast(self, tensor: Tensor, source: int) -> Tensor:
        if self.size > 1:
            dist.broadcast(tensor, source)
        return tensor

    def swap(self, rows: Tensor, sent: Sequence[int], received: Sequence[int]) -> Tensor:
        """Send ``sent[r]`` consecutive rows to each worker ``r``, and take ``received[r]`` from it."""
        return rows if self.size == 1 else self._exchange(rows.contiguous().split(list(sent)), received)

    def to_all(self, rows: Tensor, received: Sequence[int]) -> Tensor:
        """All workers' rows, in their order, on every worker."""
        return rows if self.size == 1 else self._exchange([rows.contiguous()] * self.size, received)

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
        received = self.swap_counts([len(text)] * self.size)
        texts = self.to_all(text, received).cpu().split(received)
        return [json.loads(each.numpy().tobytes()) for each in texts]

    def in_step(self, batches: Iterable[T], empty: T) -> Iterator[T]:
        """This worker's batches, then ``empty`` until every worker has run out."""
        batches = iter(batches)
        while True:
            batch = next(batches, None)
            if not self.sum(torch.tensor(int(batch is not None), device=self.device)):
                return
            yield empty if batch is None else batch

    def _exchange(self, outgoing: Sequence[Tensor], received: Sequence[int]) -> Tensor:
        """An all-to-all, as sends and receives: Gloo's own takes over twice as long."""
        own = outgoing[self.rank]
        result = own.new_empty(sum(received), *own.shape[1:])
        incoming = result.split(list(received))
        messages = [
            dist.P2POp(direction, parts[peer], peer)
            for direction, parts in ((dist.irecv, incoming), (dist.isend, outgoing))
            for peer in range(self.size)
            if peer != self.rank and parts[peer].numel()
        ]
        requests = dist.batch_isend_irecv(messages) if messages else []
        incoming[self.rank].copy_(own)
        for request in requests:
            request.wait()
        return result


def sizes_of(bounds: Sequence[int]) -> list[int]:
    return [last - first for first, last in pairwise(bounds)]


class _Sum(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, group: Group, tensor: Tensor) -> Tensor:
        ctx.group = group
        return group.sum(tensor.clone())

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[None, Tensor]:
        return None, ctx.group.sum(upstream.clone())


def _calm_gloo_thread() -> None:
    """When Gloo's network thread wakes, it pushes aside the thread whose lock it needs, and spins.

    On busy cores that costs each message a time slice. Linux lets a batch thread wait its turn.
    """
    for name in Path("/proc/self/task").glob("*/comm"):
        with suppress(OSError):  # the thread has ended, or the system forbids it
            if name.read_text().startswith("gloo_tcp_loop"):
                os.sched_setscheduler(int(name.parent.name), os.SCHED_BATCH, os.sched_param(0))
