import pytest

from gaedist.errors import UserError
from gaedist.ingest import ReadOptions, open_sources
from gaedist.storage import place


class Reader:
    """Reads data to the end. Text and bytes are first saved as a file."""

    def __init__(self, folder):
        self.folder = folder

    def sources(self, data, name="ratings.csv", **columns):
        if isinstance(data, str | bytes):
            (self.folder / name).write_bytes(data.encode() if isinstance(data, str) else data)
            data = self.folder / name
        return open_sources(data, place(self.folder / "scratch"), ReadOptions(columns=columns))

    def batches(self, data, **options):
        pieces = [piece for source in self.sources(data, **options) for piece in source.pieces()]
        return [batch for piece in pieces for batch in piece.batches()]

    def rows(self, data, **options):
        return [
            tuple(row.values()) for batch in self.batches(data, **options) for row in batch.rows.to_pylist()
        ]

    def error(self, data, **options):
        with pytest.raises(UserError) as raised:
            self.batches(data, **options)
        return str(raised.value)


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    return Reader(tmp_path_factory.mktemp("ingest"))
