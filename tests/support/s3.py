"""An S3 server for tests: MinIO where it is installed, otherwise moto."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from pathlib import Path

import pytest

ACCESS_KEY = "test-access-key"
SECRET_KEY = "test-secret-key"
START_SECONDS = 60


class S3Server:
    """Use it in a ``with`` block, or call ``start()`` and, at the end, ``close()``."""

    def __init__(self, host="127.0.0.1"):
        self.host = host
        with socket.create_server((host, 0)) as probe:
            self.port = probe.getsockname()[1]
        self.minio = os.environ.get("GAEDIST_TEST_MINIO") or shutil.which("minio")
        self.endpoint = f"http://{host}:{self.port}"
        self.environment = {
            "AWS_ENDPOINT_URL": self.endpoint,
            "AWS_ACCESS_KEY_ID": ACCESS_KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            # The developer's own profiles must not lead a test to a real bucket.
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        }
        self.client = self._new_client()
        self._folder = Path(tempfile.mkdtemp(prefix="gaedist-s3-"))
        self._process = None

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *_):
        self.close()

    def start(self):
        """Serve, on the same port and with the same data as before a ``stop()``."""
        if self._process is None:
            self._process = self._launch()
        if not self.minio:
            self._tell_moto("start")
        self._wait_until_ready()

    def stop(self):
        """Refuse connections, as after a crash."""
        if self.minio:
            self._kill()
        else:
            self.resume()
            self._tell_moto("stop")

    def pause(self):
        """Accept connections but answer nothing."""
        self._process.send_signal(signal.SIGSTOP)
        os.waitpid(self._process.pid, os.WUNTRACED)

    def resume(self):
        self._process.send_signal(signal.SIGCONT)

    def close(self):
        """End the server and drop its data."""
        self._kill()
        shutil.rmtree(self._folder, ignore_errors=True)

    def new_bucket(self):
        name = f"test-{uuid.uuid4().hex[:12]}"
        self.client.create_bucket(Bucket=name)
        return name

    def _launch(self):
        if self.minio:
            command = [self.minio, "server", "--quiet", "--address", f"{self.host}:{self.port}"]
            command += ["--certs-dir", self._folder / "certs", self._folder / "data"]
        else:
            command = [sys.executable, "-P", __file__, self.host, str(self.port)]
        environment = os.environ | {
            "MINIO_ROOT_USER": ACCESS_KEY,
            "MINIO_ROOT_PASSWORD": SECRET_KEY,
            "MINIO_UPDATE": "off",
            "MINIO_BROWSER": "off",
        }
        with (self._folder / "log").open("a") as log:
            output = log if self.minio else subprocess.PIPE
            return subprocess.Popen(
                command, env=environment, stdin=subprocess.PIPE, stdout=output, stderr=log, text=True
            )

    def _kill(self):
        if self._process is not None:
            with self._process:
                self._process.kill()
            self._process = None

    def _tell_moto(self, order):
        print(order, file=self._process.stdin, flush=True)
        self._process.stdout.readline()

    def _wait_until_ready(self):
        from botocore.exceptions import BotoCoreError, ClientError

        deadline = time.monotonic() + START_SECONDS
        while self._process.poll() is None and time.monotonic() < deadline:
            try:
                self.client.list_buckets()
                return
            except (BotoCoreError, ClientError):
                time.sleep(0.05)
        raise RuntimeError(f"The S3 server did not start:\n{(self._folder / 'log').read_text()}")

    def _new_client(self):
        import boto3
        from botocore.config import Config

        session = boto3.Session(ACCESS_KEY, SECRET_KEY, region_name="us-east-1")
        config = Config(retries={"total_max_attempts": 1}, proxies={})
        return session.client("s3", endpoint_url=self.endpoint, config=config)


@pytest.fixture(scope="session")
def s3_server():
    with S3Server() as server:
        yield server


@pytest.fixture
def s3_url(s3_server, monkeypatch, tmp_path_factory):
    """An empty folder in a new bucket, with the environment that reaches it and an empty cache."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name, value in s3_server.environment.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("GAEDIST_CACHE", str(tmp_path_factory.mktemp("cache")))
    return f"s3://{s3_server.new_bucket()}/prefix"


def serve_moto(host, port):
    """moto keeps its data in memory, so its process stays, and opens or closes the port on request."""
    from moto.server import ThreadedMotoServer

    server = None
    for order in sys.stdin:
        if server is not None:
            server.stop()
            server = None
        if order.strip() == "start":
            server = ThreadedMotoServer(host, port, verbose=False)
            server.start()
        print("done", flush=True)


if __name__ == "__main__":
    serve_moto(sys.argv[1], int(sys.argv[2]))
