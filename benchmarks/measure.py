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


def is_working(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        return not any(name in " ".join(process.cmdline()[:3]) for name in RAY_DAEMONS)
    return False


def measure(*command: object) -> dict[str, Any]:
    """The JSON on the command's last line, with its ``wall_seconds`` and ``peak_gib``."""
    began, peak = time.perf_counter(), 0.0
    with TemporaryFile() as output:
        job = psutil.Popen([str(word) for word in command], stdout=output)
        while job.poll() is None:
            with suppress(psutil.Error):
                peak = max(
                    peak, sum(map(memory_gib, filter(is_working, [job, *job.children(recursive=True)])))
                )
            time.sleep(0.1)
        seconds = time.perf_counter() - began
        if job.returncode:
            raise subprocess.CalledProcessError(job.returncode, command)
        output.seek(0)
        return {**json.loads(output.readlines()[-1]), "wall_seconds": seconds, "peak_gib": peak}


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
