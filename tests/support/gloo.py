"""Real workers joined by Gloo or NCCL, without Ray. They are started once and shared, to keep tests quick."""

import multiprocessing
import os
import sys
import traceback
from contextlib import contextmanager
from datetime import timedelta
from tempfile import TemporaryDirectory

import cloudpickle
import torch
import torch.distributed as dist

from gaedist.ops import use_threads
from gaedist.parallel.group import Group
from gaedist.parallel.runner import LocalRunner


def _serve(rank, pipe, backend):
    device = torch.device("cpu")
    if backend == "nccl":
        device = torch.device("cuda", rank % torch.cuda.device_count())
        if torch.cuda.device_count() == 1:  # NCCL lets workers share a GPU if it takes them for two hosts
            os.environ |= {
                "NCCL_HOSTID": f"worker-{rank}",
                "NCCL_SOCKET_IFNAME": "lo",
                "NCCL_IB_DISABLE": "1",
            }
    os.environ["GLOO_SOCKET_IFNAME"] = "lo0" if sys.platform == "darwin" else "lo"
    use_threads(1)
    while True:
        store, size, work = cloudpickle.loads(pipe.recv_bytes())
        dist.init_process_group(backend, f"file://{store}", timedelta(seconds=60), size, rank)
        # It lives until the next is made. Freed at once, it can wait for a thread that waits for the GIL.
        _kept = dist.group.WORLD
        try:
            result = work(Group.joined(device)), None
            dist.barrier()
        except Exception as error:
            error.add_note(traceback.format_exc())
            result = None, error
        dist.destroy_process_group()
        pipe.send_bytes(cloudpickle.dumps(result))


class GlooPool:
    def __init__(self, size, backend="gloo"):
        context = multiprocessing.get_context("spawn")
        self.pipes, theirs = zip(*(context.Pipe() for _ in range(size)), strict=True)
        self.processes = [
            context.Process(target=_serve, args=(*each, backend), daemon=True) for each in enumerate(theirs)
        ]
        for process in self.processes:
            process.start()

    def each(self, size, work):
        """Every worker's result of ``work(group)``."""
        with TemporaryDirectory() as folder:
            for pipe in self.pipes[:size]:
                pipe.send_bytes(cloudpickle.dumps((f"{folder}/store", size, work)))
            results = [cloudpickle.loads(pipe.recv_bytes()) for pipe in self.pipes[:size]]
        for _, error in results:
            if error:
                raise error
        return [result for result, _ in results]

    @contextmanager
    def runner_for(self, compute, reads, writes, dashboard=False):
        """Takes the place of the API's ``runner_for``."""
        pool = self

        class Runner(LocalRunner):
            def gang(self, work):
                return pool.each(compute.workers, work)[0] if compute.workers > 1 else super().gang(work)

        yield Runner(compute.gpu)

    def close(self):
        for process in self.processes:
            process.kill()
