"""What a Ray process needs before it can do our work."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil
import pyarrow as pa
import ray

from gaedist import progress
from gaedist.errors import UserError
from gaedist.runtime.events import Sender


@dataclass(frozen=True)
class WorkerSetup:
    threads: int
    environment: dict[str, str]  # never credentials: nodes bring their own
    mailbox: Any  # for progress; None silences it
    local_paths: dict[Path, Path]  # what the user named, and a file that must exist if it is shared

    def __call__(self) -> None:
        from gaedist.ops import use_threads

        os.environ.update(self.environment)
        use_threads(self.threads)
        pa.set_cpu_count(self.threads)
        progress.sink = Sender(self.mailbox) if self.mailbox else lambda event: None
        address = ray.util.get_node_ip_address()
        for named, proof in self.local_paths.items():
            if not proof.exists():
                raise UserError(
                    f"The node {address} cannot see {named}. Put it on S3, or on a disk that all nodes share."
                )


def choose_network_interface() -> None:
    """Gloo would go by the host's name, which often leads to an address that other nodes cannot reach."""
    address = ray.util.get_node_ip_address()
    for name, addresses in psutil.net_if_addrs().items():
        if any(each.address == address for each in addresses):
            os.environ.setdefault("GLOO_SOCKET_IFNAME", name)
