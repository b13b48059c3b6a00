"""A config file and single settings, as commands take them."""

from collections.abc import Mapping, Sequence
from typing import Any

from gaedist.config import read_assignments, read_yaml
from gaedist.errors import UserError
from gaedist.storage import PathLike, place
from gaedist.training.settings import RunConfig

Config = PathLike | Mapping[str, Any] | None
"""A YAML file, or its content."""
Assignments = Mapping[str, Any] | Sequence[str]
"""``{"model.k": 8}`` or ``["model.k=8"]``."""


def read_config(config: Config) -> Mapping[str, Any]:
    if config is None or isinstance(config, Mapping):
        return config or {}
    file = place(config)
    if not file.is_file():
        raise UserError(f"The config file {file} does not exist. Check the path.")
    return read_yaml(file.read_bytes(), str(file))


def load_config(
    config: Config, assignments: Assignments, base: Mapping[str, Any] | None = None, **options: Any
) -> RunConfig:
    """Later ones win: ``base``, the file, the ``options`` that are given, the assignments."""
    if not isinstance(assignments, Mapping):
        assignments = read_assignments([assignments] if isinstance(assignments, str) else assignments)
    given = {key: value for key, value in options.items() if value}
    return RunConfig.of(base or {}, read_config(config), given, assignments)
