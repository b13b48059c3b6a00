"""A config file and single settings, as commands take them."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

from pydantic import create_model

from gaedist.config import Settings, flatten, merge, read_assignments, read_yaml, validate
from gaedist.errors import UserError
from gaedist.storage import PathLike, place

Config = PathLike | Mapping[str, Any] | None
"""A YAML file, or its content."""
Assignments = Mapping[str, Any] | Sequence[str]
"""``{"model.k": 8}`` or ``["model.k=8"]``."""

Section = TypeVar("Section", bound=Settings)


class Layers:
    """A command's settings. Later ones win: ``base``, the file, the ``options`` given, the assignments."""

    def __init__(
        self,
        config: Config,
        assignments: Assignments,
        base: Mapping[str, Any] | None = None,
        options: Mapping[str, Any] | None = None,
    ) -> None:
        if not isinstance(assignments, Mapping):
            assignments = read_assignments([assignments] if isinstance(assignments, str) else assignments)
        given = {
            key: value for key, value in (options or {}).items() if value is not None and value is not False
        }
        self.rest = [dict(flatten(layer)) for layer in (base or {}, read_config(config), given, assignments)]

    def take(self, name: str, kind: type[Section]) -> Section:
        """A section that is no part of a run's own config. It leaves ``rest``."""
        taken = [
            {key: layer.pop(key) for key in [*layer] if key.lower().startswith(f"{name}.")}
            for layer in self.rest
        ]
        section: dict[str, Any] = {name: (kind, kind())}
        # Inside a parent, so that messages name the whole key.
        return getattr(validate(create_model("Sections", __base__=Settings, **section), merge(*taken)), name)


def read_config(config: Config) -> Mapping[str, Any]:
    if config is None or isinstance(config, Mapping):
        return config or {}
    return read_yaml(config_bytes(config), str(place(config)))


def config_bytes(config: PathLike) -> bytes:
    file = place(config)
    if not file.is_file():
        raise UserError(f"The config file {file} does not exist. Check the path.")
    return file.read_bytes()
