"""What holds for every kind of place."""

import os
import pickle

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from gaedist.errors import UserError
from gaedist.storage import place

KINDS = ["local", pytest.param("s3", marks=pytest.mark.s3)]


def new_folder(request, name):
    root = request.getfixturevalue("tmp_path" if request.param == "local" else "s3_url")
    return place(root) / name


@pytest.fixture(params=KINDS)
def folder(request):
    return new_folder(request, "folder")


@pytest.fixture(params=KINDS)
def other_folder(request):
    return new_folder(request, "other")


@pytest.mark.parametrize("content", [b"", b"abc"])
def test_every_way_of_reading_gives_what_was_written(folder, content):
    file = folder / "deep/é +%20#?.bin"

    file.write_bytes(content)

    assert (file.is_file(), file.name, file.size()) == (True, "é +%20#?.bin", len(content))
    assert (folder / "deep").children() == [file.name]
    assert file.read_bytes() == file.read_range(0, 9) == file.fetch().read_bytes() == content
    with file.open() as stream:
        assert stream.read() == content


def test_a_file_of_several_parts_survives_writing_and_copying(folder):
    content = os.urandom(9 * 2**20)

    (folder / "a").write_bytes(content)
    (folder / "b").copy_from(folder / "a")

    assert (folder / "b").fetch().read_bytes() == content


def test_a_range_stops_at_the_end_of_the_file(folder):
    file = folder / "a"
    file.write_bytes(b"012345")

    ranges = [file.read_range(start, size) for start, size in [(1, 2), (4, 9), (6, 1), (9, 1), (2, 0)]]

    assert ranges == [b"12", b"45", b"", b"", b""]


def test_a_stream_seeks_well_enough_for_parquet(folder):
    with (folder / "a").writing() as path:
        pq.write_table(pa.table({"x": [1, 2, 3]}), path, row_group_size=2)

    with (folder / "a").open() as stream:
        assert pq.ParquetFile(stream).read_row_group(1).to_pydict() == {"x": [3]}


def test_every_way_of_reading_a_missing_file_raises(folder):
    file = folder / "missing"
    readers = [file.size, file.checksum, file.read_bytes, file.open, file.fetch]
    readers += [lambda: file.read_range(0, 1), lambda: (folder / "copy").copy_from(file)]

    assert not file.is_file()
    for read in readers:
        with pytest.raises(FileNotFoundError, match="missing"):
            read()


def test_a_write_is_unseen_until_it_ends_and_leaves_nothing_if_it_fails(folder):
    file = folder / "a"
    file.write_bytes(b"old")

    with pytest.raises(KeyError), file.writing() as path:
        path.write_bytes(b"new")
        assert folder.children() == ["a"]
        raise KeyError

    assert file.read_bytes() == b"old"
    assert not path.exists()


def test_the_checksum_follows_content_of_the_same_size(folder):
    file = folder / "a"
    file.write_bytes(b"old")
    before = file.checksum()

    file.write_bytes(b"new")

    assert file.checksum() != before


def test_children_are_the_sorted_names_right_below(folder):
    for name in ["b/x", "b/y/z", "b.txt", "a"]:
        (folder / name).write_bytes(b"")

    assert folder.children() == ["a", "b", "b.txt"]
    assert (folder / "a").children() == (folder / "missing").children() == []
    assert not (folder / "b").is_file()


def test_delete_spares_names_that_only_start_alike(folder):
    for name in ["b/x", "b/y/z", "bc/x", "b.txt", "f", "fg"]:
        (folder / name).write_bytes(b"")

    for name in ["b", "f", "missing"]:
        (folder / name).delete()

    assert folder.children() == ["b.txt", "bc", "fg"]


def test_a_copy_outlives_its_source(folder, other_folder):
    (other_folder / "a").write_bytes(b"abc")

    (folder / "a").copy_from(other_folder / "a")
    other_folder.delete()

    assert (folder / "a").read_bytes() == b"abc"


def test_a_place_survives_pickle_and_text(folder):
    assert pickle.loads(pickle.dumps(folder)) == place(str(folder)) == place(f"{folder}/") == folder


def test_a_second_writer_is_refused_until_the_first_ends(folder, monkeypatch):
    monkeypatch.setenv("GAEDIST_S3_LEASE", "2")

    with folder.lock(), pytest.raises(UserError, match="Another command is writing"), folder.lock():
        pass

    with folder.lock():
        (folder / "a").write_bytes(b"abc")
    assert (folder / "a").read_bytes() == b"abc"
