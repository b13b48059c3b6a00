"""Self-contained HTML reports, from finished results."""

from gaedist.reports.run import run_report
from gaedist.reports.search import search_report

__all__ = ["run_report", "search_report"]
