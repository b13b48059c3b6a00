"""Downloads, archives, patterns and date folders."""

import io
import shutil
import tarfile
import zipfile

import pytest

from gaedist.ingest import ReadOptions, archives, unpack

DAY = 86_400 * 10**6


def clicks(user):
    return f"user,item\n{user},x\n"


@pytest.mark.parametrize(
    ("unused", "parts"),
    [
        (
            "",
            {"train": "train.tsv", "valid": "valid.tsv", "test": "test.tsv", "user_graph": "user_graph.tsv"},
        ),
        ("user_list.txt", {"train": "train.txt", "test": "test.txt", "item_graph": "item_graph.csv.gz"}),
        ("readme.txt", {"train": "ratings.txt", "user_graph": "trust.txt"}),
        ("notes.txt", {"train": "a.csv b.csv", "test": "ratings_test.csv"}),
        (
            "qualifying.txt",
            {"train": "combined_data_1.txt", "test": "probe.txt", "item_titles": "movie_titles.csv"},
        ),
        ("u1.base u1.test u.genre", {"train": "u.data", "user_features": "u.user"}),
        ("", {"train": "u1.base", "test": "u1.test"}),
        (
            "tags.csv links.csv",
            {"train": "ratings.csv", "item_features": "movies.csv", "item_titles": "movies.csv"},
        ),
        (
            "vocabulary.dat",
            {"train": "users.dat", "item_features": "mult.dat", "item_graph": "citations.dat"},
        ),
        ("README", {"train": "a.cites", "item_features": "a.content", "user_features": "a.content"}),
    ],
)
def test_the_files_of_a_download_get_their_parts(read, folder_of, unused, parts):
    names = " ".join([unused, *parts.values()]).split()

    assert read.parts(folder_of({f"set/{name}": "x" for name in names})) == parts


@pytest.mark.parametrize("test", ["a/test.csv", "a/user_graph.csv", "a/test/0.csv", "split=test/0.csv"])
def test_other_parts_are_never_poured_into_training(read, folder_of, test):
    folder = folder_of({"a/train.csv": clicks("a"), "b/train.csv": clicks("b"), test: clicks("held out")})

    assert "different purposes" in read.error(folder)


@pytest.mark.parametrize("kind", ["zip", "tar", "gztar", "bztar", "xztar"])
def test_an_archive_is_read_like_its_folder(read, folder_of, kind):
    folder = folder_of({"set/train.csv": clicks("a"), "set/test.csv": clicks("b") + "c,\n"})
    archive = shutil.make_archive(folder / "download", kind, folder, "set")

    download = unpack(archive, read.scratch, ReadOptions())

    assert read.rows(download.train) == [("a", "x")]
    assert read.error(download.test).startswith(f"{archive.rpartition('/')[2]}/set/test.csv, line 3")


def test_netflix_as_published_has_an_archive_inside(read, folder_of):
    folder = folder_of(
        {"training_set/mv_0000001.txt": "1:\n7,3,1970-01-01\n", "download/probe.txt": "1:\n7\n"}
    )
    shutil.make_archive(folder / "download/training_set", "tar", folder, "training_set")

    download = unpack(
        shutil.make_archive(folder / "nf", "gztar", folder, "download"), read.scratch, ReadOptions()
    )

    assert (read.rows(download.train), read.rows(download.test)) == ([("7", "1", 3, 0)], [("7", "1")])


def test_an_archive_cannot_reach_outside_its_folder(read, tmp_path):
    with zipfile.ZipFile(tmp_path / "up.zip", "w") as archive:
        archive.writestr("../up.csv", clicks("a"))
    (tmp_path / "own.csv").write_text(clicks("outside"))
    with tarfile.open(tmp_path / "link.tar", "w") as archive:
        link, file = tarfile.TarInfo("link.csv"), tarfile.TarInfo("file.csv")
        link.type, link.linkname, file.size = tarfile.SYMTYPE, str(tmp_path / "own.csv"), len(clicks("a"))
        archive.addfile(link)
        archive.addfile(file, io.BytesIO(clicks("a").encode()))

    assert "points outside the archive" in read.error(tmp_path / "up.zip")
    assert read.rows(tmp_path / "link.tar") == [("a", "x")]


def test_an_archive_that_grows_too_much_is_refused(read, tmp_path, monkeypatch):
    monkeypatch.setattr(archives, "ALWAYS_ALLOWED_BYTES", 1000)
    with zipfile.ZipFile(tmp_path / "big.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("big.csv", "1,2\n" * 10**6)

    assert "the limit for an archive" in read.error(tmp_path / "big.zip")


def test_patterns(read, folder_of):
    folder = folder_of(
        {name: clicks(name) for name in ("a1.csv", "b.csv", "x/a2.csv", "x/y/a3.csv", "[1].csv")}
    )

    def users(pattern):
        return [user for user, _ in read.rows(folder / pattern)]

    assert users("a*.csv") == ["a1.csv"]
    assert users("*/a?.csv") == ["x/a2.csv"]
    assert users("**/a*.csv") == ["a1.csv", "x/a2.csv", "x/y/a3.csv"]
    assert users("[1].csv") == ["[1].csv"]
    assert "does not exist" in read.error(folder / "c*.csv")


@pytest.mark.parametrize("day", ["date=1970-01-0{}", "dt=1970010{}", "year=1970/month=1/day={}"])
def test_date_folders_give_times_and_old_ones_are_not_opened(read, folder_of, day):
    folder = folder_of({f"{day.format(number)}/0.csv": clicks(number) + "\n" for number in (2, 3)})
    assert read.rows(folder) == [("2", "x", DAY), ("3", "x", 2 * DAY)]

    folder_of({f"{day.format(1)}/0.parquet": "damaged"})

    assert read.rows(folder, since="1970-01-03") == [("3", "x", 2 * DAY)]
    assert "no files from --since on" in read.error(folder, since="1971-01-01")


def test_a_file_s_own_times_win_and_other_folder_names_are_columns(read, folder_of):
    content = "user,item,time\na,b,1970-01-05\n"
    folder = folder_of({f"date=1970-01-0{day}/event=buy/bucket=3/0.csv": content for day in (1, 2)})

    assert read.rows(folder, event_weights={"buy": 5}) == [("a", "b", 5, 4 * DAY)] * 2


def test_moving_a_file_to_another_date_changes_the_identity(read, folder_of):
    folder = folder_of({f"date=2024-01-0{day}/0.csv": clicks("a") for day in (1, 2)})
    before = read.sources(folder)[0].identity()

    (folder / "date=2024-01-02").rename(folder / "date=2024-01-03")

    assert read.sources(folder)[0].identity() != before
