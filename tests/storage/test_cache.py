import multiprocessing
import os
import time
from pathlib import Path

import pytest

from gaedist.errors import UserError
from gaedist.storage import place
from gaedist.storage.s3.cache import Cache

pytestmark = pytest.mark.s3


def fetch_new(folder, name, *, hours_ago=0):
    (folder / name).write_bytes(name.encode() * 100)
    path = (folder / name).fetch()
    os.utime(path, (time.time() - 3600 * hours_ago,) * 2)
    return path


def test_one_content_is_downloaded_once_under_any_name(bucket_folder, before_request):
    downloads = []
    before_request("GetObject", lambda: downloads.append(1))
    for name in "ab":
        (bucket_folder / name).write_bytes(b"abc")

    paths = {(bucket_folder / name).fetch() for name in "aab"}

    assert (len(paths), len(downloads)) == (1, 1)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_processes_that_ask_at_once_share_one_download(s3_url, tmp_path):
    def download(path):
        (tmp_path / str(os.getpid())).touch()
        time.sleep(0.3)
        path.write_bytes(b"abc")

    def ask():
        assert Cache().get("checksum", 3, download).read_bytes() == b"abc"

    processes = [multiprocessing.get_context("fork").Process(target=ask) for _ in range(3)]
    for process in processes:
        process.start()
    for process in processes:
        process.join()

    assert [process.exitcode for process in processes] == [0, 0, 0]
    assert len(list(tmp_path.iterdir())) == 1


def test_a_changed_object_is_fetched_again_and_the_old_copy_stays_intact(bucket_folder):
    file = bucket_folder / "a"
    file.write_bytes(b"old")
    old = file.fetch()

    file.write_bytes(b"new")

    assert (old.read_bytes(), file.fetch().read_bytes()) == (b"old", b"new")


def test_an_object_replaced_during_its_download_does_not_spoil_the_cache(bucket_folder, before_request):
    for name in "ab":
        (bucket_folder / name).write_bytes(b"old")
    replacements = [b"new"]
    before_request(
        "GetObject", lambda: replacements and (bucket_folder / "a").write_bytes(replacements.pop())
    )

    assert (bucket_folder / "a").fetch().read_bytes() == b"new"
    assert (bucket_folder / "b").fetch().read_bytes() == b"old"


def test_a_truncated_copy_is_fetched_again(bucket_folder):
    fetch_new(bucket_folder, "a").write_bytes(b"a")

    assert (bucket_folder / "a").fetch().read_bytes() == b"a" * 100


def test_editing_a_local_copy_leaves_the_cache_alone(bucket_folder, tmp_path):
    cached = fetch_new(bucket_folder, "a")
    place(tmp_path / "copy").copy_from(bucket_folder / "a")

    (tmp_path / "copy").write_bytes(b"edited")

    assert cached.read_bytes() == b"a" * 100


def test_the_least_recently_used_file_is_evicted(bucket_folder, monkeypatch):
    monkeypatch.setenv("GAEDIST_CACHE_GIB", str(350 / 2**30))
    paths = [
        fetch_new(bucket_folder, name, hours_ago=hours) for name, hours in [("a", 3), ("b", 2), ("c", 1)]
    ]
    (bucket_folder / "a").fetch()

    fetch_new(bucket_folder, "d")

    assert [path.exists() for path in paths] == [True, False, True]


def test_files_just_handed_out_stay_even_over_the_limit(bucket_folder, monkeypatch):
    monkeypatch.setenv("GAEDIST_CACHE_GIB", str(50 / 2**30))

    paths = [fetch_new(bucket_folder, name) for name in "ab"]

    assert [path.exists() for path in paths] == [True, True]


def test_the_cache_is_private(bucket_folder):
    fetch_new(bucket_folder, "a")

    (root,) = Path(os.environ["GAEDIST_CACHE"]).iterdir()

    assert root.stat().st_mode & 0o777 == 0o700


def test_a_cache_folder_that_is_a_link_is_refused(bucket_folder, tmp_path):
    Path(os.environ["GAEDIST_CACHE"], f"gaedist-cache-{os.getuid()}").symlink_to(tmp_path)

    with pytest.raises(UserError, match="Set GAEDIST_CACHE"):
        fetch_new(bucket_folder, "a")


@pytest.mark.parametrize("size", ["lots", "0", "nan"])
def test_a_bad_limit_is_named(size, bucket_folder, monkeypatch):
    monkeypatch.setenv("GAEDIST_CACHE_GIB", size)

    with pytest.raises(UserError, match="GAEDIST_CACHE_GIB"):
        fetch_new(bucket_folder, "a")
