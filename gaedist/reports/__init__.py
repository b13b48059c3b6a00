"""Self-contained HTML reports, from finished results."""

from gaedist.reports.comparison import comparison_report
from gaedist.reports.run import run_report
from gaedist.reports.search import search_report

__all__ = ["comparison_report", "run_report", "search_report"]
