"""A config file and single settings, as commands take them."""

from collections.abc import Mapping, Sequence
from typing import Any

from gaedist.config import Settings, flatten, merge, read_assignments, read_yaml, validate
from gaedist.errors import UserError
from gaedist.storage import PathLike, place
from gaedist.training.search.space import SearchSettings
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
    return RunConfig.of(*_layers(config, assignments, base, options))


def load_search(
    config: Config, assignments: Assignments, base: Mapping[str, Any] | None = None, **options: Any
) -> tuple[RunConfig, SearchSettings]:
    """The same, with the section ``search`` apart."""
    leaves = [dict(flatten(layer)) for layer in _layers(config, assignments, base, options)]
    for_search = [
        {key: layer.pop(key) for key in [*layer] if key.lower().startswith("search.")} for layer in leaves
    ]
    return RunConfig.of(*leaves), validate(_WithSearch, merge(*for_search)).search


class _WithSearch(Settings):
    search: SearchSettings = SearchSettings()


def _layers(
    config: Config, assignments: Assignments, base: Mapping[str, Any] | None, options: Mapping[str, Any]
) -> list[Mapping[str, Any]]:
    if not isinstance(assignments, Mapping):
        assignments = read_assignments([assignments] if isinstance(assignments, str) else assignments)
    given = {key: value for key, value in options.items() if value is not None and value is not False}
    return [base or {}, read_config(config), given, assignments]
