"""Options that several commands share."""

from dataclasses import asdict, dataclass
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from gaedist.errors import UserError

Json = Annotated[bool, Parameter(help="Print one JSON object on stdout.")]
Overwrite = Annotated[
    bool, Parameter(help="Replace what another command wrote to --out, once this one succeeds.")
]
Config = Annotated[str | None, Parameter(help="A YAML file of settings.")]
Code = Annotated[str | None, Parameter(help="For a run of your own model: its file.py:Class again.")]
By = Annotated[
    str | None,
    Parameter(help="The order: liked, likelihood or rating; by default the first that the run has."),
]
History = Annotated[str | None, Parameter(help="Ratings that the run has not seen, of new or known users.")]
NewItems = Annotated[str | None, Parameter(help="The features of items that the run has not seen.")]
Allow = Annotated[str | None, Parameter(help="A file of the only items to list.")]
Deny = Annotated[str | None, Parameter(help="A file of items never to list.")]
IncludeSeen = Annotated[bool, Parameter(help="Rank a user's own items too, for repeat purchases.")]
Length = Annotated[int, Parameter(name="-n", help="The length of a list.")]
Out = Annotated[str | None, Parameter(help="A .parquet, .csv or .tsv file.")]
Many = Parameter(consume_multiple=True)
Set = Annotated[tuple[str, ...], Parameter(help="A setting as KEY=VALUE, such as model.k=64. Repeatable.")]


@Parameter(name="*", group="Reading")
@dataclass(frozen=True)
class Reading:
    columns: str | None = None
    """Columns by name or position, as in user=uid,item=2,rating=stars. The other roles are count, event,
    time, text, and a link's source, target and type. An empty name ignores one."""
    layout: str | None = None
    """A published layout, or 'table' for none. By default the file's name and start tell."""
    meaning: Literal["ratings", "counts", "clicks"] | None = None
    """What the numbers beside the ids are."""
    event_weights: str | None = None
    """A weight for each type of event, as in view=1,buy=5."""
    since: str | None = None
    """Leave out the rows before this date or time."""
    date_order: Literal["day-first", "month-first"] | None = None
    """For dates like 01/02/2024."""
    skip_bad_rows: bool = False
    """Count bad rows and go on, instead of stopping at the first."""

    def options(self) -> dict[str, Any]:
        columns = assignments(self.columns, "--columns takes ROLE=NAME pairs, such as user=uid,item=sku")
        weights = assignments(
            self.event_weights, "--event-weights takes TYPE=WEIGHT pairs, such as view=1,buy=5"
        )
        roles = columns and {role.lower(): name for role, name in columns.items()}
        return asdict(self) | {"columns": roles, "event_weights": weights}


Files = Annotated[
    list[str] | None, Parameter(group="Side data (each is repeatable; 'none' drops a download's)")
]
Splitting = Parameter(group="Splits")


@Parameter(name="*", group="Reading")
@dataclass(frozen=True)
class Building(Reading):
    links: Literal["undirected", "directed", "none"] | None = None
    """Both ids name one kind of node. By default columns named source and target make undirected links."""
    valid: Annotated[str | None, Splitting] = None
    """Pairs to validate on. By default --split holds some out."""
    test: Annotated[str | None, Splitting] = None
    """Pairs to score after training, and to keep out of it. 'none' drops a download's."""
    split: Annotated[str | None, Splitting] = None
    """random, per_user, time, last_n, cold_users or cold_items. By default time for events with times, and
    else random."""
    partitions: Annotated[int | None, Splitting] = None
    """How many parts the users are cut into; at least --workers."""
    item_features: Files = None
    """A table of numbers, categories, lists, text or vectors by item id, or a .npy file."""
    user_features: Files = None
    """The same for users."""
    node_features: Files = None
    """The same where there is one kind of node."""
    item_titles: Files = None
    """Titles to show beside item ids."""
    user_graph: Files = None
    """Links between users, such as friendships."""
    item_graph: Files = None
    """Links between items, such as citations."""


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


ONE_WORKER, USUAL_READING, USUAL_BUILDING = Workers(), Reading(), Building()


def assignments(text: str | None, usage: str) -> dict[str, str] | None:
    if text is None:
        return None
    pairs = [part.partition("=") for part in text.split(",")]
    if not all(equals for _, equals, _ in pairs):
        raise UserError(f"{usage}, but got '{text}'.")
    return {key.strip(): value.strip() for key, _, value in pairs}


def one_or_all(paths: list[str]) -> str | list[str]:
    return paths[0] if len(paths) == 1 else paths
