"""Models that a user's file defines."""

from functools import cache
from typing import Annotated

from pydantic import ConfigDict, InstanceOf, PlainSerializer, create_model

from gaedist.errors import UserError
from gaedist.graph import Graph
from gaedist.models.presets.base import Model
from gaedist.models.presets.needs import Need
from gaedist.models.user_code import UserCode


def _checksum(code: UserCode | str | None) -> str | None:
    return code.checksum if isinstance(code, UserCode) else code


class Coded(Model):
    code: Annotated[InstanceOf[UserCode] | str | None, PlainSerializer(_checksum, when_used="json")] = None
    """The option ``--model`` gives the code. Stored settings have only its checksum."""

    def require(self, graph: Graph, *needs: Need) -> None:
        self.named_code()
        super().require(graph, *needs)

    def named_code(self) -> UserCode:
        if not isinstance(self.code, UserCode):
            raise UserError(
                f"This model is the Python class {self.name}, and code is imported only if you name it. "
                f"If you trust the file, add --model {self.name}, with its path."
            )
        return self.code


class Unnamed(Coded):
    """Its code has not been given, so its settings cannot be checked."""

    model_config = ConfigDict(extra="allow")


@cache
def with_code(model: type[Model]) -> type[Model]:
    """A user's own preset, whose settings name its file."""
    return create_model(model.__name__, __base__=(model, Coded))
