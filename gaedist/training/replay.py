"""A training step as one CUDA graph. Launching its many small kernels would take longer than their work."""

from collections.abc import Callable

import torch
from torch import Tensor

from gaedist.ops import Edges, Key, kernels
from gaedist.sampling import Batch

HEADROOM = 1.4  # a batch that outgrows the buffers makes for a new recording

Step = Callable[[Batch, int | Tensor, float | Tensor], None]
"""Takes a batch, the step's number and its learning rate. It must never wait for the device."""


class Replay:
    """Copies each step's inputs into fixed buffers, and replays what ``step`` once launched on them."""

    def __init__(self, step: Step, nobody: int, device: torch.device) -> None:
        self._step, self._nobody = step, nobody
        self._number, self._salt = (torch.zeros((), dtype=torch.int64, device=device) for _ in range(2))
        self._rate = torch.zeros((), device=device)
        self._room: Batch | None = None
        self._recording: torch.cuda.CUDAGraph | None = None
        self._stream = torch.cuda.Stream(device)

    def __call__(self, batch: Batch, number: int, rate: float) -> None:
        if self._room is None or not all(map(_fits, batch[:2], self._room[:2])):
            self._room = Batch(_room_for(batch.seen), _room_for(batch.asked), Key(batch.key.bits, self._salt))
            self._recording = None
        for edges, room in zip(batch[:2], self._room[:2], strict=True):
            kernels(self._rate).copy_edges(edges, room, self._nobody)
        self._number.fill_(number)
        self._salt.fill_(batch.key.salt)
        self._rate.fill_(rate)
        if self._recording:
            self._recording.replay()
        else:
            self._recording = self._step_and_record(self._room)

    def _step_and_record(self, room: Batch) -> torch.cuda.CUDAGraph:
        """The step itself compiles the kernels, which a recording may not. Recording runs nothing."""
        recording = torch.cuda.CUDAGraph()
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream):
            self._step(room, self._number, self._rate)
            recording.capture_begin(capture_error_mode="thread_local")
            self._step(room, self._number, self._rate)
            recording.capture_end()
        torch.cuda.current_stream().wait_stream(self._stream)
        return recording


def _fits(edges: Edges, room: Edges) -> bool:
    return len(edges.sources) <= len(room.sources) and len(edges.targets) <= len(room.targets)


def _room_for(edges: Edges) -> Edges:
    sources, targets = (round(HEADROOM * len(each)) + 64 for each in (edges.sources, edges.targets))
    return Edges(*map(Tensor.new_empty, edges, (sources, sources + 1, targets, targets)))
