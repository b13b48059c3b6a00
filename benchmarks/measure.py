"""Run a command, and measure its time and memory. Linux only."""

import json
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import psutil

ROOT = Path(__file__).resolve().parents[1]
GAEDIST = [sys.executable, "-m", "gaedist"]
RAY_DAEMONS = ("gcs_server", "raylet", "ray::IDLE", "agent", "monitor.py", "dashboard", "default_worker.py")


def memory_gib(process: psutil.Process) -> float:
    """Anonymous plus shared memory. Pages of mapped files do not count: the system can drop them."""
    with suppress(OSError):
        lines = Path(f"/proc/{process.pid}/status").read_text().splitlines()
        return sum(int(line.split()[1]) for line in lines if line.startswith(("RssAnon", "RssShmem"))) / 2**20
    return 0


def title(process: psutil.Process) -> str:
    with suppress(psutil.Error):
        return " ".join(process.cmdline()[:3])
    return ""


def measure(*command: object, interval: float = 0.2) -> dict[str, Any]:
    """The JSON on the command's last line, with its seconds and its peak memory, without Ray's daemons."""
    began, peak, worker_peak = time.perf_counter(), 0.0, 0.0
    with TemporaryFile() as output:
        job = subprocess.Popen([str(word) for word in command], stdout=output)
        process = psutil.Process(job.pid)
        while job.poll() is None:
            with suppress(psutil.Error):
                sizes = [
                    (title(each), memory_gib(each)) for each in (process, *process.children(recursive=True))
                ]
                peak = max(peak, sum(size for name, size in sizes if not any(d in name for d in RAY_DAEMONS)))
                worker_peak = max([worker_peak, *(size for name, size in sizes if "RayTrainWorker" in name)])
            with suppress(subprocess.TimeoutExpired):
                job.wait(interval)
        seconds = time.perf_counter() - began
        if job.returncode:
            raise subprocess.CalledProcessError(job.returncode, command)
        output.seek(0)
        figures = {"wall_seconds": seconds, "peak_gib": peak, "worker_peak_gib": worker_peak}
        return json.loads(output.readlines()[-1]) | figures


def show(**figures: object) -> None:
    rounded = {
        name: round(value, 4) if isinstance(value, float) else value for name, value in figures.items()
    }
    print(json.dumps(rounded), flush=True)


def generated(folder: Path, *options: object) -> Path:
    """A folder with train.parquet and test.parquet, made on first use."""
    if not (folder / "done").exists():
        command = [sys.executable, ROOT / "benchmarks/make_graph.py", folder, *map(str, options)]
        subprocess.run(command, check=True, stdout=sys.stderr)
        (folder / "done").touch()
    return folder
