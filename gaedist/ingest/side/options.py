"""What a user may say about side data: the settings section ``side``."""

from typing import Literal

from pydantic import Field, PositiveInt

from gaedist.config import Settings

Kind = Literal[
    "id", "title", "number", "date", "boolean", "category", "list", "text", "counts", "vector", "ignored"
]


class SideOptions(Settings):
    items: dict[str, Kind] = Field(default_factory=dict)
    """Kinds that overrule the chosen ones, by a column's name, its position from 1, or ``prefix*``."""
    users: dict[str, Kind] = Field(default_factory=dict)
    vocabulary: PositiveInt = 20_000
    """The most words or labels that a field keeps."""
    new_nodes: Literal["none", "features", "all"] = "all"
    """Which ids get a row without having an edge: those in features files, or in side graphs too."""
