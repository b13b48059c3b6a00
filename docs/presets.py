"""Writes the table of presets in models.md, from the presets themselves:  python docs/presets.py"""

import re
from pathlib import Path

import gaedist

HEADER = "| Preset | Paper | Parts | Needs | Simplified |\n|---|---|---|---|---|\n"


def table() -> str:
    rows = (
        [
            f"`{each['name']}`",
            each["paper"],
            each["parts"],
            ", ".join(each["needs"]).capitalize(),
            each["simplified"],
        ]
        for each in gaedist.models()["models"]
    )
    return HEADER + "".join(f"| {' | '.join(row)} |\n" for row in rows)


if __name__ == "__main__":
    page = Path(__file__).with_name("models.md")
    page.write_text(re.sub(re.escape(HEADER) + r"(\|.*\n)*", table(), page.read_text()))
