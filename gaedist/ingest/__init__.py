"""Users' tables in and out: files and frames become checked Arrow batches, and results become files."""

from gaedist.ingest.discovery import Data, open_sources
from gaedist.ingest.output import check_output, write_table
from gaedist.ingest.source import Batch, Piece, Source, read_rows

__all__ = ["Batch", "Data", "Piece", "Source", "check_output", "open_sources", "read_rows", "write_table"]
