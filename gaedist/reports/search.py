"""The report of a search."""

from collections import Counter
from typing import Any

from gaedist.reports.page import render
from gaedist.reports.scores import score_tables
from gaedist.reports.search_charts import SearchCharts


def search_report(name: str, search: dict[str, Any]) -> str:
    """A page of the winner beside the defaults and the baselines, the trials' charts, and their table."""
    return render(
        "search.html",
        name=name,
        search=search,
        statuses=Counter(trial["status"] for trial in search["trials"]),
        tables=score_tables("Winner", search["winner"], search["defaults"]),
        charts=SearchCharts(search),
        importances=sorted(search["importances"].items(), key=lambda pair: -pair[1]),
    )
