"""From what a user types to a place."""

import subprocess
import sys
from pathlib import Path

import pytest

from gaedist.errors import UserError
from gaedist.storage import S3Place, place


def test_an_s3_url_names_a_bucket_and_a_key():
    assert place("s3://bucket/a/b/") == place("s3://bucket") / "a" / "b" == S3Place("bucket", "a/b")


@pytest.mark.parametrize(
    "url",
    ["gs://bucket/a", "https://me:hunter2@host/a", "s3://", "s3://me:hunter2@bucket/a", Path("s3://b/a")],
)
def test_other_urls_are_refused_without_being_quoted(url):
    with pytest.raises(UserError, match="s3://") as refusal:
        place(url)

    assert "hunter2" not in str(refusal.value)


def test_local_work_needs_no_boto3(tmp_path):
    script = """
import sys
sys.modules.update(boto3=None, botocore=None, pyarrow=None)
from gaedist.storage import place, s3_environment
s3_environment()
place(sys.argv[1]).write_bytes(b"abc")
"""
    subprocess.run([sys.executable, "-c", script, tmp_path / "a"], check=True)

    assert (tmp_path / "a").read_bytes() == b"abc"
