"""cluster/local.sh, from start to stop."""

import contextlib
import os
import re
import socket
import stat
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
import requests

SCRIPT = Path(__file__).parents[2] / "cluster" / "local.sh"


def free_ports(count):
    with contextlib.ExitStack() as stack:
        servers = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [server.getsockname()[1] for server in servers]


def eventually(condition, seconds):
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.2)
    return condition()


def running(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def list_nodes(port, token=None):
    with requests.Session() as session:
        session.trust_env = False  # no proxy
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        return session.get(f"http://127.0.0.1:{port}/api/v0/nodes", headers=headers, timeout=60)


@contextlib.contextmanager
def local_cluster(log, *arguments):
    env = {**os.environ, "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    with log.open("w") as output:
        script = subprocess.Popen([SCRIPT, *arguments], env=env, stdout=output, stderr=subprocess.STDOUT)
    try:
        eventually(lambda: "gaedist submit" in log.read_text() or script.poll() is not None, 300)
        assert script.poll() is None and "gaedist submit" in log.read_text(), log.read_text()
        yield script
    finally:
        script.terminate()
        script.wait(60)


@pytest.mark.ray
def test_the_cluster_needs_its_token_and_leaves_nothing_behind(tmp_path):
    port, dashboard, client = free_ports(3)
    log = tmp_path / "output"
    options = f"--nodes 2 --store-mib 100 --port {port} --dashboard-port {dashboard} --client-port {client}"
    with local_cluster(log, *options.split()) as script:
        token_file = Path(re.search(r"RAY_AUTH_TOKEN_PATH=(\S+)", log.read_text())[1])
        token = token_file.read_text()
        assert len(token) == 64
        assert stat.S_IMODE(token_file.stat().st_mode) == 0o600

        assert list_nodes(dashboard).status_code == 401
        assert list_nodes(dashboard, "wrong").status_code == 403
        nodes = list_nodes(dashboard, token).json()["data"]["result"]["result"]
        assert [node["state"] for node in nodes] == ["ALIVE"] * 3

        children = psutil.Process(script.pid).children(recursive=True)
        hosts = set()
        for child in children:
            with contextlib.suppress(psutil.NoSuchProcess):
                assert token not in " ".join(child.cmdline())
                listening = (c.laddr for c in child.net_connections("tcp") if c.status == psutil.CONN_LISTEN)
                hosts |= {address.ip for address in listening if address.port == dashboard}
        assert hosts == {"127.0.0.1"}
        logs = [
            log,
            *(path for path in token_file.parent.rglob("*") if path.suffix in {".log", ".out", ".err"}),
        ]
        assert [path for path in logs if token.encode() in path.read_bytes()] == []

    assert script.returncode == 0
    eventually(lambda: not any(map(running, children)), 15)
    assert [child for child in children if running(child)] == []
    assert not token_file.parent.exists()
