"""A Ray cluster whose hosts share nothing but S3.

Each host has its own network, mount and process namespaces. They hang on a bridge in the tests' own
namespace, which must have no way out. The S3 server and the client live beside the bridge.
"""

import json
import os
import secrets
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil
import pytest

from tests.support import offline
from tests.support.s3 import S3Server

BRIDGE, SUBNET = "gaedist0", "10.77.0"
DASHBOARD = f"http://{SUBNET}.2:8265"

BOOT = """
set -e
mount --bind "$1" "$2"
echo ready; read -r _
exec >"$1/log" 2>&1
ip link set lo up; ip address add "$3/24" dev eth0; ip link set eth0 up
address=$3; shift 3
ray start --block --node-ip-address "$address" --object-store-memory 100000000 --disable-usage-stats "$@"
"""


def ip(line):
    subprocess.run(["ip", *line.split()], check=True)


def wait_for(condition, seconds, what):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"waited {seconds} s for {what}"
        time.sleep(0.03)
    return result


class Host:
    def __init__(self, cluster, number, *ray_options):
        self.disk = cluster.folder / f"host{number}"
        self.disk.mkdir()
        mounted = cluster.folder / "disk"  # the same path on every host, with other content
        environment = cluster.environment | dict.fromkeys(
            ["HOME", "TMPDIR", "RAY_TMPDIR", "GAEDIST_CACHE"], str(mounted)
        )
        del environment["AWS_ENDPOINT_URL"]  # it has to come with the job
        namespaces = ["unshare", "--net", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]
        self.process = psutil.Popen(
            [*namespaces, "sh", "-c", BOOT, "boot", self.disk, mounted, f"{SUBNET}.{number}", *ray_options],
            env=environment,
            cwd=cluster.folder,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        self.process.stdout.readline()
        ip(f"link add host{number} type veth peer name eth0 netns {self.process.pid}")
        ip(f"link set host{number} master {BRIDGE} up")
        self.process.stdin.write(b"\n")
        self.process.stdin.flush()

    def wait_until_up(self):
        log = self.disk / "log"
        wait_for(
            lambda: self.process.poll() or (log.exists() and "runtime started" in log.read_text()), 120, log
        )
        assert self.process.poll() is None, log.read_text()

    def processes(self, *names):
        found = []
        for child in self.process.children(recursive=True):
            with suppress(psutil.Error):
                if any(name in " ".join(child.cmdline()) for name in names):
                    found.append(child)
        return found

    def kill(self):
        """Its first process takes all others with it."""
        with suppress(psutil.NoSuchProcess):
            self.process.kill()
        self.process.wait()


class Cluster:
    """A head that offers no CPU, and nodes that offer one each."""

    def __init__(self, stack):
        self.stack, self.folder = (
            stack,
            Path(tempfile.mkdtemp(prefix="c", dir="/tmp")),
        )  # sockets need short paths
        stack.callback(shutil.rmtree, self.folder, ignore_errors=True)
        (self.folder / "disk").mkdir()
        ip(f"link add {BRIDGE} type bridge")
        stack.callback(ip, f"link delete {BRIDGE}")
        ip(f"address add {SUBNET}.1/24 dev {BRIDGE}")
        ip(f"link set {BRIDGE} up")
        self.s3, self.token = stack.enter_context(S3Server(f"{SUBNET}.1")), secrets.token_hex(32)
        ours = ("RAY_", "AWS_", "GLOO_", "GAEDIST_")
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
        self.environment = inherited | self.s3.environment
        self.environment |= {
            "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
            "PYTHONUNBUFFERED": "1",
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": self.token,
            "RAY_USAGE_STATS_ENABLED": "0",
            "GAEDIST_S3_LEASE": "5",
        }
        self._numbers = iter(range(2, 250))
        self.head = self._start("--head", "--num-cpus=0", "--dashboard-host=0.0.0.0")
        self.nodes = []
        self.add_nodes(2)

    def add_nodes(self, count):
        self.nodes += [self._start(f"--address={SUBNET}.2:6379", "--num-cpus=1") for _ in range(count)]

    def submit(self, *command, token=True, options=()):
        """Start ``gaedist submit``, as a user who has the token but has not set Ray's other variables."""
        environment = {name: value for name, value in self.environment.items() if not name.startswith("RAY_")}
        environment |= {"HOME": str(self.folder)} | ({"RAY_AUTH_TOKEN": self.token} if token else {})
        words = [
            sys.executable,
            "-m",
            "gaedist",
            "submit",
            "--address",
            DASHBOARD,
            *options,
            "--",
            *map(str, command),
        ]
        return Submission(self.stack, words, environment)

    def _start(self, *ray_options):
        host = Host(self, next(self._numbers), *ray_options)
        self.stack.callback(host.kill)
        host.wait_until_up()
        return host


class Submission:
    def __init__(self, stack, words, environment):
        self._out, self._log = (stack.enter_context(tempfile.NamedTemporaryFile()) for _ in range(2))  # noqa: SIM115
        self.process = subprocess.Popen(words, env=environment, stdout=self._out, stderr=self._log)
        stack.callback(self.process.kill)

    @property
    def log(self):
        return Path(self._log.name).read_text()

    def status(self, seconds=300):
        with suppress(subprocess.TimeoutExpired):
            return self.process.wait(seconds)
        pytest.fail(f"The job hangs:\n{self.log}")

    def result(self):
        assert self.status() == 0, self.log
        return json.loads(Path(self._out.name).read_text())


@pytest.fixture(scope="session")
def cluster():
    if not (offline.is_offline() and os.geteuid() == 0 and shutil.which("ip")):
        assert not os.environ.get("CI"), "CI must run the cluster tests"
        pytest.skip("needs root, iproute2 and a network namespace")
    with ExitStack() as stack:
        yield Cluster(stack)


@pytest.fixture
def bucket(cluster, monkeypatch, tmp_path):
    """A new bucket on the cluster's S3, which this process can reach too."""
    for name, value in (cluster.s3.environment | {"GAEDIST_CACHE": str(tmp_path)}).items():
        monkeypatch.setenv(name, value)
    return f"s3://{cluster.s3.new_bucket()}"
