"""Options that several commands share."""

from dataclasses import asdict, dataclass
from typing import Annotated, Any

from cyclopts import Parameter

from gaedist.errors import UserError

Json = Annotated[bool, Parameter(help="Print one JSON object on stdout.")]
Overwrite = Annotated[
    bool, Parameter(help="Replace what another command wrote to --out, once this one succeeds.")
]
Config = Annotated[str | None, Parameter(help="A YAML file of settings.")]
Set = Annotated[tuple[str, ...], Parameter(help="A setting as KEY=VALUE, such as model.k=64. Repeatable.")]
Valid = Annotated[str | None, Parameter(help="Pairs to validate on. By default some are held out at random.")]
Test = Annotated[str | None, Parameter(help="Pairs to score after training. They are kept out of it.")]
Partitions = Annotated[
    int | None, Parameter(help="How many parts the users are cut into; at least --workers.")
]
Columns = Annotated[
    str | None,
    Parameter(help="Columns by name or position, as in user=uid,item=2,rating=stars. Empty ignores one."),
]


@Parameter(name="*", group="Workers")
@dataclass(frozen=True)
class Workers:
    workers: int = 1
    """How many worker processes. More than one runs on Ray."""
    min_workers: int = 1
    """Go on with as few as this after a cluster has lost nodes."""
    threads: int | None = None
    """Threads for each worker. By default they share out all cores."""
    gpu: bool = False
    """Give each worker a GPU."""

    def options(self) -> dict[str, Any]:
        return asdict(self)


ONE_WORKER = Workers()


def columns_of(text: str | None) -> dict[str, str] | None:
    if text is None:
        return None
    pairs = [part.partition("=") for part in text.split(",")]
    if not all(equals for _, equals, _ in pairs):
        raise UserError(f"--columns takes ROLE=NAME pairs, such as user=uid,item=sku, but got '{text}'.")
    return {role.strip().lower(): name for role, _, name in pairs}


def one_or_all(paths: list[str]) -> str | list[str]:
    return paths[0] if len(paths) == 1 else paths
