"""All that needs a GPU, in one command: the tests, the kernels, and whole runs beside the CPU and a peer.

It needs no Ray, boto3 or network. In a checkout:

    python benchmarks/gpu.py [tests] [kernels] [race] [epoch]
"""

import argparse
import subprocess
import sys
import time
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from measure import ROOT, generated, show

sys.path.insert(0, str(ROOT))

import gpu_kernels
import peer_gnn
from time_to_rmse import ours, time_to

import gaedist

TARGET_RMSE = 0.780
OWN_SETTINGS = ("train.batch_edges=250000", "train.lr=0.04")  # on top of fast.yaml: fewer steps suit a GPU
PEER_SETTINGS = [
    f"--batch {batch} --lr {lr} --fanout {fanout} --optimizer {optimizer}"
    for batch, lr, fanout in ((65536, 0.03, 2), (262144, 0.04, 1), (262144, 0.04, 2), (1048576, 0.06, 1))
    for optimizer in ("sparse", "dense")
]


def tests(work: Path) -> None:
    status = subprocess.run([sys.executable, "-m", "pytest", "-q", "--tb=short", "tests/gpu"], cwd=ROOT)
    status.check_returncode()


def kernels(work: Path) -> None:
    gpu_kernels.main()


def race(work: Path) -> None:
    """Time to the target on the 10 M graph, by the method of time_to_rmse.py."""
    data = generated(work / "10m", "--users", 48_000)
    name = "pyg" if find_spec("pyg_lib") else "torch"

    @cache
    def peer(settings: str, seconds: float) -> tuple[float, float]:
        words = f"--device cuda --checks 1 --seconds {seconds} {settings}".split()
        (line,) = peer_gnn.train(peer_gnn.arguments([name, str(data), *words]))
        show(
            side=name,
            settings=settings,
            **{key: line[key] for key in ("rmse", "seconds", "ratings_per_second")},
        )
        return line["rmse"], line["seconds"]

    own = partial(ours, data, gpu=True, settings=OWN_SETTINGS)
    own(0.6), own(1.1)  # both sides compile and load their kernels first
    peer(PEER_SETTINGS[0], 0.5), peer(PEER_SETTINGS[1], 0.5)
    own_seconds = time_to(TARGET_RMSE, own, budget=2)
    best = min(PEER_SETTINGS, key=lambda settings: peer(settings, 1.0))
    peer_seconds = time_to(TARGET_RMSE, partial(peer, best), budget=1.0)
    ratio = peer_seconds and own_seconds and peer_seconds / own_seconds
    show(
        target=TARGET_RMSE,
        peer=name,
        peer_seconds=peer_seconds,
        gaedist_seconds=own_seconds,
        times_faster=ratio,
    )


def epoch(work: Path) -> None:
    """Whole runs on the 100 M graph. Seconds an epoch include validation. A warm-up run comes first."""
    data, graph, fast = generated(work / "100m"), work / "100m-graph", {"config": ROOT / "configs/fast.yaml"}
    gaedist.prepare(data / "train.parquet", graph, test=data / "test.parquet", **fast)
    gaedist.prepare(data / "train.parquet", work / "100m-default", test=data / "test.parquet")
    runs = {
        "fast.yaml": (graph, fast),
        "fast.yaml, bfloat16": (graph, fast | {"set": {"tables.precision": "bfloat16"}}),
        "defaults": (work / "100m-default", {}),
    }
    for name, (stored, options) in runs.items():
        for device in ("warm-up", "gpu", *(["cpu"] if name == "fast.yaml" else [])):
            with TemporaryDirectory(dir=work) as run:
                began = time.perf_counter()
                report = gaedist.train(stored, run, **options, gpu=device != "cpu")
                figures = {key: report[key] for key in ("rmse", "ndcg@20", "train_seconds")}
                figures["epoch_seconds"] = report["train_seconds"] / sum(report["epochs"].values())
                figures["command_seconds"], began = time.perf_counter() - began, time.perf_counter()
                if (name, device) == ("defaults", "gpu"):
                    gaedist.recommend(run, all=True, out=work / "lists.parquet", gpu=True)
                    figures["recommend_all_seconds"] = time.perf_counter() - began
            show(run=name, device=device, **figures)


def main() -> None:
    parts = {part.__name__: part for part in (tests, kernels, race, epoch)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--work", type=Path, default=ROOT / ".work", help="gets the generated data")
    arguments = parser.parse_args()
    if not torch.cuda.is_available():
        parser.error("PyTorch finds no GPU here.")
    show(gpu=torch.cuda.get_device_name(), torch=torch.__version__, threads=torch.get_num_threads())
    for name in arguments.parts:
        parts[name](arguments.work)


if __name__ == "__main__":
    main()
