"""Endpoints, listings and the errors that only S3 has."""

import pickle
import subprocess
import sys
import traceback

import pytest

from gaedist.errors import StorageError, UserError
from gaedist.storage import place, s3_environment
from gaedist.storage.s3 import objects

pytestmark = pytest.mark.s3


@pytest.mark.parametrize("source", ["AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3", "profile"])
def test_a_custom_endpoint_reaches_boto3_pyarrow_and_workers(
    source, bucket_folder, s3_server, monkeypatch, tmp_path
):
    monkeypatch.delenv("AWS_ENDPOINT_URL")
    if source == "profile":
        (tmp_path / "config").write_text(f"[profile store]\nendpoint_url = {s3_server.endpoint}\n")
        monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
        monkeypatch.setenv("AWS_PROFILE", "store")
    else:
        monkeypatch.setenv(source, s3_server.endpoint)

    assert s3_environment()["AWS_ENDPOINT_URL_S3"] == s3_server.endpoint
    (bucket_folder / "a").write_bytes(b"abc")
    assert (bucket_folder / "a").open().read() == b"abc"


def test_workers_are_sent_settings_but_no_credentials(bucket_folder, monkeypatch):
    monkeypatch.setenv("GAEDIST_CACHE_GIB", "7")
    bucket_folder.children()

    sent = s3_environment()

    assert (sent["GAEDIST_CACHE_GIB"], sent["AWS_DEFAULT_REGION"]) == ("7", "us-east-1")
    assert "-key" not in f"{sent}{pickle.dumps(bucket_folder)}"


def test_an_endpoint_with_a_password_is_refused_and_not_forwarded(bucket_folder, s3_server, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", s3_server.endpoint.replace("//", "//me:hunter2@"))

    with pytest.raises(UserError, match="holds credentials") as refusal:
        bucket_folder.children()

    assert "hunter2" not in f"{refusal.value}{s3_environment()}"


def test_listing_and_deleting_go_past_the_first_page(bucket_folder, monkeypatch):
    monkeypatch.setattr(objects, "KEYS_PER_REQUEST", 2)
    for name in ["a", "b/x", "c", "d/x", "e"]:
        (bucket_folder / name).write_bytes(b"")

    assert bucket_folder.children() == list("abcde")
    bucket_folder.delete()
    assert bucket_folder.children() == []


def test_a_folder_marker_is_no_child(bucket_folder, s3_server):
    s3_server.client.put_object(Bucket=bucket_folder.bucket, Key="prefix/", Body=b"")
    (bucket_folder / "a").write_bytes(b"")

    assert bucket_folder.children() == ["a"]


def test_a_bucket_is_a_folder(bucket_folder):
    (bucket_folder / "a").write_bytes(b"")
    bucket = place(f"s3://{bucket_folder.bucket}")

    assert (bucket.children(), bucket.is_file()) == (["prefix"], False)
    with pytest.raises(UserError, match="is a bucket"):
        bucket.write_bytes(b"")


def test_a_copy_within_s3_downloads_nothing(bucket_folder, before_request):
    (bucket_folder / "a").write_bytes(b"abc")
    before_request("GetObject", lambda: (403, "AccessDenied"))

    (bucket_folder / "b").copy_from(bucket_folder / "a")

    assert (bucket_folder / "b").size() == 3


def test_a_stream_never_mixes_two_contents(bucket_folder):
    file = bucket_folder / "a"
    file.write_bytes(b"old")
    stream = file.open()
    stream.read(1)

    file.write_bytes(b"new")

    with pytest.raises(StorageError, match="changed while"):
        stream.read()


def test_a_process_ends_cleanly_while_pyarrow_reads_ahead(bucket_folder):
    (bucket_folder / "a").write_bytes(b"1,2\n" * 100_000)
    script = """
import sys, pyarrow.csv as csv, gaedist.storage as storage
reader = csv.open_csv(storage.place(sys.argv[1]).open(), csv.ReadOptions(block_size=1000))
"""

    process = subprocess.run([sys.executable, "-c", script, f"{bucket_folder}/a"], capture_output=True)

    assert (process.returncode, process.stderr) == (0, b"")


def test_a_missing_bucket_is_not_taken_for_a_missing_file(s3_url):
    file = place("s3://no-such-bucket/a")
    calls = [file.is_file, file.children, file.read_bytes, file.open, file.fetch, file.delete]

    for call in [*calls, lambda: file.write_bytes(b""), file.lock().__enter__]:
        with pytest.raises(UserError, match=r"bucket of s3://no-such-bucket/a does not exist"):
            call()


def test_missing_credentials_name_the_fix(bucket_folder, monkeypatch):
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")

    with pytest.raises(UserError, match="Set AWS_ACCESS_KEY_ID"):
        bucket_folder.children()


def test_an_unknown_profile_names_the_fix(bucket_folder, monkeypatch):
    monkeypatch.setenv("AWS_PROFILE", "unknown")

    with pytest.raises(UserError, match="Check AWS_PROFILE"):
        bucket_folder.children()


def test_denied_access_names_the_fix_and_no_secret(bucket_folder, before_request):
    before_request("PutObject", lambda: (403, "AccessDenied"))

    with pytest.raises(UserError, match="s3:PutObject") as refusal:
        (bucket_folder / "a").write_bytes(b"")

    assert "test-secret-key" not in "".join(traceback.format_exception(refusal.value))
