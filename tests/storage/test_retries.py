import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from gaedist.errors import StorageError

pytestmark = pytest.mark.s3


def uses_of(file):
    """Each kind of call, the last on a stream that is already under way."""
    file.write_bytes(b"abc")
    stream = file.open()
    stream.read(1)
    return [file.read_bytes, lambda: file.fetch().read_bytes(), lambda: file.write_bytes(b"abc"), stream.read]


def test_a_throttled_call_is_tried_again(bucket_folder, before_request):
    (bucket_folder / "a").write_bytes(b"abc")
    errors = [(503, "SlowDown"), (500, "InternalError"), (429, "TooManyRequests")]
    before_request("GetObject", lambda: errors and errors.pop())

    assert (bucket_folder / "a").read_bytes() == b"abc"
    assert errors == []


def test_calls_ride_out_a_restart_of_the_server(bucket_folder, s3_server):
    uses = uses_of(bucket_folder / "a")

    with ThreadPoolExecutor(len(uses)) as threads:
        s3_server.stop()
        calls = [threads.submit(use) for use in uses]
        time.sleep(0.3)
        ended_early = [call for call in calls if call.done()]
        s3_server.start()

    assert ended_early == []
    assert [call.result() for call in calls] == [b"abc", b"abc", None, b"bc"]


@pytest.mark.parametrize(("fail", "recover"), [("stop", "start"), ("pause", "resume")])
def test_calls_give_up_on_a_server_that_stays_away(fail, recover, bucket_folder, s3_server, monkeypatch):
    monkeypatch.setenv("GAEDIST_S3_PATIENCE", "0.5")
    uses = uses_of(bucket_folder / "a")

    with ThreadPoolExecutor(len(uses)) as threads:
        getattr(s3_server, fail)()
        try:
            errors = [call.exception(timeout=20) for call in [threads.submit(use) for use in uses]]
        finally:
            getattr(s3_server, recover)()

    assert [type(error) for error in errors] == [StorageError] * len(uses)
    assert all(f"{bucket_folder}/a" in str(error) for error in errors)
