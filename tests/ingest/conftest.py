from collections import Counter

import pytest

from gaedist.errors import UserError
from gaedist.ingest import ReadOptions, lines, open_sources, open_tables, table, unpack
from gaedist.ingest.columns import ROLES
from gaedist.ingest.values import tidy
from gaedist.storage import place


class Reader:
    """Reads data to the end. Text and bytes are first saved as a file. Options may name roles' columns."""

    def __init__(self, folder):
        self.folder = folder
        self.scratch = place(folder / "scratch")

    def saved(self, data, name):
        if not isinstance(data, str | bytes):
            return data
        (self.folder / name).write_bytes(data.encode() if isinstance(data, str) else data)
        return self.folder / name

    def sources(self, data, name="ratings.csv", **options):
        columns = {role: options.pop(role) for role in (*ROLES, "movie") if role in options}
        return open_sources(self.saved(data, name), self.scratch, ReadOptions(columns=columns, **options))

    def batches(self, data, **options):
        pieces = [piece for source in self.sources(data, **options) for piece in source.pieces()]
        return [batch for piece in pieces for batch in piece.batches()]

    def rows(self, data, **options):
        """Ids are numbers where the file stores numbers, and else text."""
        return [
            tuple(str(cell) if source.integer_ids.get(role) is False else cell for role, cell in row.items())
            for source in self.sources(data, **options)
            for piece in source.pieces()
            for batch in piece.batches()
            for row in batch.rows.to_pylist()
        ]

    def skipped(self, data, **options):
        return dict(sum((Counter(batch.skipped) for batch in self.batches(data, **options)), Counter()))

    def error(self, data, **options):
        with pytest.raises(UserError) as raised:
            self.batches(data, **options)
        return str(raised.value)

    def records(self, data, name):
        """The rows of a side file, by the names of its columns."""
        (opened,) = open_tables(self.saved(data, name), self.scratch)
        chunks = (
            [tidy(each).to_pylist() for each in chunk.columns] for chunk in opened.read(range(opened.width))
        )
        return [
            dict(zip(opened.names, row, strict=True)) for chunk in chunks for row in zip(*chunk, strict=True)
        ]

    def parts(self, data, **options):
        """The names of a download's files, by their part."""
        download = unpack(data, self.scratch, ReadOptions(**options))._asdict()
        return {part: " ".join(file.name for file in files) for part, files in download.items() if files}


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    return Reader(tmp_path_factory.mktemp("ingest"))


@pytest.fixture
def small_blocks(monkeypatch):
    """Small files are cut as large ones are. Rows must then be shorter than 64 bytes."""
    for name, size in {
        "BLOCK_BYTES": 64,
        "WINDOW_BYTES": 128,
        "MAX_LINE_BYTES": 64,
        "SPAN_BYTES": 500,
    }.items():
        monkeypatch.setattr(lines, name, size)
    monkeypatch.setattr(table, "SPAN_BYTES", 500)


@pytest.fixture
def folder_of(tmp_path):
    def write(files):
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path

    return write
