"""A class in a user's Python file. Its text goes to the workers, so they need not see the file."""

import hashlib
import linecache
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import decode_source
from types import ModuleType
from typing import Any

from gaedist.config import suggest
from gaedist.errors import UserError
from gaedist.storage import Place, place


def names_code(model: str | None) -> bool:
    """Whether a model's name is meant as ``file.py:Class``. No preset's has these characters."""
    return any(mark in (model or "") for mark in ":./")


def file_and_class(model: str) -> tuple[Place, str]:
    path, _, name = model.rpartition(":")
    if not (path.endswith(".py") and name.isidentifier()):
        raise UserError(f"Name a module of your own as --model file.py:Class, not as '{model}'.")
    if not (file := place(path)).is_file():
        raise UserError(f"The model's file {file} does not exist. Check the path.")
    return file, name


class UserCode:
    """No config or manifest can make one, so stored settings never cause an import."""

    def __init__(self, file_name: str, class_name: str, text: str) -> None:
        self.file_name, self.class_name, self.text = file_name, class_name, text
        self.name, self.checksum = f"{file_name}:{class_name}", hashlib.sha256(text.encode()).hexdigest()
        self._module = f"gaedist_user_{self.checksum[:16]}"
        self._path = f"{self._module}/{file_name}"

    @classmethod
    def read(cls, model: str) -> "UserCode":
        """Runs nothing yet. Line endings do not count, since Git may change them."""
        file, class_name = file_and_class(model)
        try:
            return cls(file.name, class_name, decode_source(file.read_bytes()))
        except (SyntaxError, UnicodeDecodeError):
            raise UserError(f"{file} is not UTF-8 text. Save it as that.") from None

    def load(self) -> type:
        members = vars(sys.modules.get(self._module) or self._run())
        classes = {name: each for name, each in members.items() if isinstance(each, type)}
        if self.class_name not in classes:
            hint = suggest(self.class_name, classes) if classes else "It has none at all."
            raise UserError(f"{self.file_name} has no class {self.class_name}. {hint}")
        return classes[self.class_name]

    @contextmanager
    def blamed(self, doing: str) -> Iterator[None]:
        """Report what the user's code raises as a user's error, with its line."""
        try:
            yield
        except UserError:
            raise
        except (Exception, SystemExit) as error:
            frames = traceback.extract_tb(error.__traceback__)
            lines = [frame.lineno for frame in frames if frame.filename.startswith(self._module)]
            where = f" at line {lines[-1]}" if lines else ""
            raise UserError(f"{self.name} failed{where} {doing}: {type(error).__name__}: {error}") from None

    def _run(self) -> ModuleType:
        # PyG looks a layer's module up by its name, and reads its source.
        module = sys.modules[self._module] = ModuleType(self._module)
        module.__file__ = self._path
        linecache.cache[self._path] = len(self.text), None, self.text.splitlines(keepends=True), self._path
        try:
            with self.blamed("on import"):
                exec(compile(self.text, self._path, "exec"), vars(module))
        except BaseException:
            del sys.modules[self._module]
            raise
        return module


def model_settings(model: str | None) -> dict[str, Any]:
    """What the option ``--model`` stands for."""
    if model and names_code(model):
        return {"model.name": (code := UserCode.read(model)).name, "model.code": code}
    return {"model.name": model}
