"""What a user may say about how their files are to be read."""

from __future__ import annotations

from typing import Any, Literal

from pydantic import Field, NonNegativeFloat, field_validator, model_validator

from gaedist.config import Settings

Meaning = Literal["ratings", "counts", "clicks"]


class ReadOptions(Settings):
    columns: dict[str, str] = Field(default_factory=dict)
    """For a role (user, item, rating, count, event, time, text, type), its column's name or its position
    from 1. An empty name ignores the role. ``source`` and ``target`` are a link's user and item."""
    links: Literal["undirected", "directed", "none"] | None = None
    """Whether both ids name one kind of node. By default a source and a target make undirected links."""
    layout: str | None = None
    """The name of a published layout, or ``table`` for none. By default the file's name and start tell."""
    meaning: Meaning | None = None
    """Of the numbers beside the ids. By default their column's name and values tell, or the user is asked."""
    event_weights: dict[str, NonNegativeFloat] = Field(default_factory=dict)
    """For each event type. Events of weight 0 are left out."""
    since: str | None = None
    """A date or time. Rows before it are left out."""
    date_order: Literal["day-first", "month-first"] | None = None
    """Of dates like 01/02/2024. By default the first date with a number above 12 tells."""
    skip_bad_rows: bool = False

    @model_validator(mode="before")
    @classmethod
    def _ends_as_roles(cls, options: Any) -> Any:
        columns, roles = dict(options.get("columns") or {}), {"source": "user", "target": "item"}
        if not columns.keys() & roles:
            return options
        renamed = {roles.get(role, role): name for role, name in columns.items()}
        return options | {"columns": renamed, "links": options.get("links") or "undirected"}

    @field_validator("columns", mode="before")
    @classmethod
    def _names_as_text(cls, columns: Any) -> Any:
        return {role: str(name).strip() for role, name in dict(columns or {}).items()}

    @field_validator("since", mode="before")
    @classmethod
    def _time_as_text(cls, since: Any) -> str | None:
        return None if since is None else str(since).strip()
