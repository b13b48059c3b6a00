"""Self-contained HTML reports, from finished results."""

from typing import Any


def run_report(name: str, manifest: dict[str, Any], report: dict[str, Any]) -> str:
    return name


def search_report(name: str, search: dict[str, Any]) -> str:
    return name
