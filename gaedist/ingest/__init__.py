"""Users' tables in and out: files and frames become checked Arrow batches, and results become files."""

from gaedist.ingest.discovery import open_sources, open_tables
from gaedist.ingest.downloads import Download, unpack
from gaedist.ingest.frames import Data
from gaedist.ingest.options import Meaning, ReadOptions
from gaedist.ingest.output import check_output, write_table
from gaedist.ingest.source import Batch, Piece, Source, read_rows
from gaedist.ingest.table import Table

__all__ = [
    "Batch",
    "Data",
    "Download",
    "Meaning",
    "Piece",
    "ReadOptions",
    "Source",
    "Table",
    "check_output",
    "open_sources",
    "open_tables",
    "read_rows",
    "unpack",
    "write_table",
]
