import json
import pickle
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from gaedist.errors import UserError
from gaedist.storage import LOCK_NAME

pytestmark = pytest.mark.s3

LEASE_SECONDS = 1


@pytest.fixture(autouse=True)
def short_lease(monkeypatch):
    monkeypatch.setenv("GAEDIST_S3_LEASE", str(LEASE_SECONDS))


def take_lock(folder):
    with folder.lock():
        return "taken"


def overwrite_lock(server, folder, **changes):
    record = json.loads((folder / LOCK_NAME).read_bytes()) | changes
    server.client.put_object(Bucket=folder.bucket, Key=(folder / LOCK_NAME).key, Body=json.dumps(record))


def test_a_second_writer_is_refused_at_the_first_heartbeat(bucket_folder, monkeypatch):
    monkeypatch.setenv("GAEDIST_S3_LEASE", "5")

    with bucket_folder.lock():
        started = time.monotonic()
        with pytest.raises(UserError, match="Another command"):
            take_lock(bucket_folder)

    assert time.monotonic() - started < 4


def test_of_two_writers_that_both_saw_no_lock_one_is_refused(bucket_folder, before_request):
    rival = bucket_folder.lock()
    rivals = [rival]
    before_request("PutObject", lambda: rivals and rivals.pop().__enter__())

    with pytest.raises(UserError, match="Another command"):
        take_lock(bucket_folder)

    rival.__exit__(None, None, None)


def test_a_dead_holder_is_taken_over_after_its_lease(bucket_folder):
    script = "import os, sys, gaedist.storage as s; s.place(sys.argv[1]).lock().__enter__(); os._exit(0)"
    subprocess.run([sys.executable, "-c", script, str(bucket_folder)], check=True)
    started = time.monotonic()

    assert take_lock(bucket_folder) == "taken"
    assert time.monotonic() - started >= LEASE_SECONDS


def test_a_holder_outlasts_an_outage_and_a_rival_that_waited_through_it(bucket_folder, s3_server):
    with bucket_folder.lock(), ThreadPoolExecutor() as threads:
        s3_server.pause()
        rival = threads.submit(take_lock, bucket_folder)
        time.sleep(1.5 * LEASE_SECONDS)
        s3_server.resume()

        assert "Another command" in str(rival.exception())
        (bucket_folder / "a").write_bytes(b"abc")


def test_a_heartbeat_whose_reply_was_lost_does_not_cost_the_lease(bucket_folder, s3_server):
    with bucket_folder.lock():
        overwrite_lock(s3_server, bucket_folder, beat=-1)
        time.sleep(LEASE_SECONDS / 2)
        (bucket_folder / "a").write_bytes(b"abc")

    assert (bucket_folder / "a").is_file()


def test_a_holder_that_lost_its_lease_changes_nothing_more(bucket_folder, s3_server):
    file = bucket_folder / "a"

    with pytest.raises(UserError, match="lost its lock"), bucket_folder.lock():
        file.write_bytes(b"old")
        overwrite_lock(s3_server, bucket_folder, holder="successor")
        time.sleep(LEASE_SECONDS / 2)
        for change in (lambda: file.write_bytes(b"new"), file.delete):
            with pytest.raises(UserError, match="lost its lock"):
                change()

    assert file.read_bytes() == b"old"
    assert b"successor" in (bucket_folder / LOCK_NAME).read_bytes()


def test_a_worker_writes_only_until_another_command_takes_the_lock(bucket_folder):
    with bucket_folder.lock():
        file = pickle.loads(pickle.dumps(bucket_folder)) / "a"
    file.write_bytes(b"old")

    take_lock(bucket_folder)

    with pytest.raises(UserError, match="lost its lock"):
        file.write_bytes(b"new")
    assert file.read_bytes() == b"old"


def test_a_holder_that_clears_its_folder_keeps_the_lock(bucket_folder):
    with bucket_folder.lock():
        (bucket_folder / "a").write_bytes(b"")

        bucket_folder.delete()

        assert bucket_folder.children() == [LOCK_NAME]


def test_an_error_in_the_block_releases_the_lock(bucket_folder):
    with suppress(KeyError), bucket_folder.lock():
        raise KeyError

    assert json.loads((bucket_folder / LOCK_NAME).read_bytes())["released"]


def test_a_lock_file_uploaded_with_a_local_run_holds_nothing(bucket_folder):
    (bucket_folder / LOCK_NAME).write_bytes(b"")

    assert take_lock(bucket_folder) == "taken"
