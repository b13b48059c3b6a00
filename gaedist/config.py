"""Settings from YAML files and ``--set`` options. Each settings class sits beside the code that uses it."""

import difflib
from collections.abc import Iterable, Iterator, Mapping
from io import BytesIO
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError
from ruamel.yaml import YAML, YAMLError

from gaedist.errors import UserError

Tree = dict[str, Any]


class Settings(BaseModel):
    """Validated, immutable, and closed to unknown keys."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    def filled(self: "S", **defaults: Any) -> "S":
        """A copy in which the fields that are ``None`` take these values."""
        return self.model_copy(
            update={key: new for key, new in defaults.items() if getattr(self, key) is None}
        )


S = TypeVar("S", bound=Settings)


def read_yaml(content: bytes, label: str) -> Tree:
    try:
        tree = YAML(typ="safe", pure=True).load(content)
    except YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        where = f" at line {mark.line + 1}" if mark else ""
        problem = getattr(error, "problem", None) or "it is not UTF-8 or UTF-16 text"
        problem = problem.partition(" with value")[0]  # of a repeated key; it could be a secret
        raise UserError(f"{label} is not valid YAML{where}: {problem}.") from None
    if not isinstance(tree, dict | None):
        raise UserError(f"{label} must hold keys and values, such as 'seed: 1'.")
    return tree or {}


def as_yaml(tree: Tree) -> bytes:
    writer, content = YAML(pure=True), BytesIO()
    writer.dump(tree, content)
    return content.getvalue()


def read_assignments(assignments: Iterable[str]) -> Tree:
    """``["model.k=8"]`` as ``{"model.k": 8}``."""
    tree = {}
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        if not equals:
            raise UserError(f"--set takes KEY=VALUE, such as model.k=64, but got '{assignment}'.")
        tree[key.strip()] = read_yaml(f"value: {value}".encode(), f"The value of {key}")["value"]
    return tree


def flatten(tree: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """The leaves, under dotted keys."""
    for key, value in tree.items():
        if isinstance(value, Mapping):
            yield from flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def merge(*layers: Mapping[str, Any]) -> Tree:
    """One nested tree from nested or dotted ones. Later layers win, and ``None`` restores the default."""
    leaves = {key.lower(): value for layer in layers for key, value in flatten(layer)}
    tree: Tree = {}
    for key, value in leaves.items():
        if value is None:
            continue
        if inner := next((other for other in leaves if other.startswith(f"{key}.")), None):
            raise UserError(
                f"'{key}' is a section, with settings such as '{inner}'; it takes no value itself."
            )
        *sections, name = key.split(".")
        branch = tree
        for section in sections:
            branch = branch.setdefault(section, {})
        branch[name] = value
    return tree


def validate(kind: type[S], tree: Mapping[str, Any]) -> S:
    try:
        return kind.model_validate(tree)
    except ValidationError as error:
        raise UserError("\n".join(_explain(kind, problem) for problem in error.errors())) from None


def suggest(word: str, known: Iterable[str]) -> str:
    """A sentence that helps with a mistyped name: the nearest known one, or else all of them."""
    known = list(known)
    same_ending = [name for name in known if name.rpartition(".")[2] == word.rpartition(".")[2]]
    near = same_ending or difflib.get_close_matches(word, known, 1)
    return f"Did you mean '{near[0]}'?" if near else f"Choose from: {', '.join(known)}."


def _keys(kind: type[Settings], prefix: str = "") -> Iterator[str]:
    for name, field in kind.model_fields.items():
        if isinstance(field.annotation, type) and issubclass(field.annotation, Settings):
            yield from _keys(field.annotation, f"{prefix}{name}.")
        else:
            yield prefix + name


def _explain(kind: type[Settings], problem: Mapping[str, Any]) -> str:
    key = ".".join(part for part in problem["loc"] if isinstance(part, str))
    if problem["type"] == "extra_forbidden":
        key = next(flatten({key: problem["input"]}))[0]
        return f"Unknown setting '{key}'. {suggest(key, _keys(kind))}"
    if problem["type"] == "model_type":
        inner = [name for name in _keys(kind) if name.startswith(f"{key}.")]
        return f"'{key}' is a section; it takes no value itself. Its settings: {', '.join(inner)}."
    return f"Setting '{key}' cannot be {problem['input']!r}. {problem['msg']}."
