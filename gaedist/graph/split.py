"""Which edges are held out when no file names them. Each method is a rule that a partition applies alone."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from pydantic import Field, PositiveInt, SerializerFunctionWrapHandler, model_serializer, model_validator

from gaedist.config import Settings
from gaedist.errors import UserError
from gaedist.graph.pairs import Pairs
from gaedist.ops import stable_order
from gaedist.ops.cpu.shuffle import count_in_runs
from gaedist.ops.random import SPAN, Key

Method = Literal["random", "per_user", "time", "last_n", "cold_users", "cold_items"]
MOST_HELD_OUT = 0.9


class SplitSettings(Settings):
    seed: int = 0
    valid_share: float = Field(default=0.04, ge=0, le=MOST_HELD_OUT)
    valid_edges: PositiveInt = 200_000
    """About the most to hold out for validation, so that checks stay quick."""
    method: Method | None = None
    """By default ``time`` for events with times, and else ``random``."""
    test_share: float = Field(default=0, ge=0, le=MOST_HELD_OUT)
    last_n: PositiveInt = 1
    core: PositiveInt | None = None
    """Keep only users and items that have this many edges among those kept."""
    user_core: PositiveInt | None = None
    item_core: PositiveInt | None = None

    @property
    def fewest_edges(self) -> dict[str, int] | None:
        """For each node set, if a core is asked for."""
        fewest = {"users": self.user_core or self.core or 1, "items": self.item_core or self.core or 1}
        return fewest if max(fewest.values()) > 1 else None

    @model_validator(mode="after")
    def _leaves_edges_to_learn_from(self) -> Self:
        if self.valid_share + self.test_share >= 1:
            raise UserError("split.valid_share and split.test_share leave nothing to learn from. Lower them.")
        return self

    @model_serializer(mode="wrap")
    def _without_unused(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        """An output's identity names the random split's settings always, and the others if they are used."""
        fields, always = type(self).model_fields, ("seed", "valid_share", "valid_edges")
        return {
            key: value for key, value in dump(self).items() if key in always or value != fields[key].default
        }


class Held(NamedTuple):
    mask: np.ndarray  # over the pairs
    since: np.ndarray | None = None  # if it goes by time: for each user, when the held-out part begins


Rule = Callable[[Pairs], Held]


@dataclass(frozen=True)
class Random:
    key: Key
    share: float

    def __call__(self, pairs: Pairs) -> Held:
        return Held(pairs.draws(self.key) < self.share * SPAN)


@dataclass(frozen=True)
class PerUser:
    """The same share of each user's pairs, rounded at random."""

    key: Key
    share: float

    def __call__(self, pairs: Pairs) -> Held:
        counts = pairs.degrees * self.share + pairs.user_draws(self.key.then("rounding")) / SPAN
        return Held(_last_of_each_user(pairs, counts.astype(np.int64), pairs.draws(self.key)))


@dataclass(frozen=True)
class LastN:
    """Pairs of the same time are ordered at random, since the order of the files must not matter."""

    key: Key
    n: int

    def __call__(self, pairs: Pairs) -> Held:
        times = pairs.times
        mask = _last_of_each_user(pairs, self.n, times - times.min(initial=0), pairs.draws(self.key))
        return Held(mask, pairs.where(mask).first_times())


@dataclass(frozen=True)
class Since:
    time: int

    def __call__(self, pairs: Pairs) -> Held:
        return Held(pairs.times >= self.time, np.full(len(pairs.degrees), self.time))


@dataclass(frozen=True)
class ColdUsers:
    key: Key
    share: float

    def __call__(self, pairs: Pairs) -> Held:
        return Held((pairs.user_draws(self.key) < self.share * SPAN).repeat(pairs.degrees))


@dataclass(frozen=True)
class ColdItems:
    key: Key
    share: float

    def __call__(self, pairs: Pairs) -> Held:
        return Held(pairs.item_draws(self.key) < self.share * SPAN)


@dataclass(frozen=True)
class SomeUsers:
    """Only a share of the users give what the ``rule`` asks for."""

    rule: Rule
    key: Key
    share: float

    def __call__(self, pairs: Pairs) -> Held:
        mask = (pairs.user_draws(self.key) < self.share * SPAN).repeat(pairs.degrees)
        held = self.rule(pairs.where(mask))
        mask[mask] = held.mask
        return held._replace(mask=mask)


class Rules(NamedTuple):
    """The test's is applied first, and the validation's to what is left."""

    method: Method
    test: Rule | None
    valid: Rule | None

    @property
    def valid_method(self) -> Method | None:
        return self.method if self.valid else None

    @classmethod
    def drawn(
        cls, method: Method, settings: SplitSettings, edges: int, users: int, is_undirected: bool
    ) -> "Rules":
        """For the methods that need no look at the data beforehand: all but ``time``."""

        def rule(key: Key, share: float) -> Rule:
            if method == "last_n":
                return LastN(key, settings.last_n)
            kinds: dict[str, Callable[[Key, float], Rule]] = {
                "random": Random,
                "per_user": PerUser,
                "cold_users": ColdUsers,
                "cold_items": ColdItems,
            }
            return kinds[method](key, share)

        key, share = Key.of(settings.seed, "split"), settings.valid_share / (1 - settings.test_share)
        wanted = users * settings.last_n if method == "last_n" else settings.valid_share * edges
        allowed = min(settings.valid_edges / max(wanted, 1), 1)
        valid: Rule = SomeUsers(rule(key, share), key.then("users"), allowed)
        if method == "cold_items" or is_undirected:  # these edges go together, whoever their users are
            valid = rule(key, share * allowed)
        test = rule(key.then("test"), settings.test_share)
        return cls(method, test if settings.test_share else None, valid if share else None)


def users_to_check(degrees: np.ndarray, is_valid: np.ndarray, method: str | None) -> np.ndarray:
    """The positions of a partition's users to validate on.

    Most users after a cut in time may be new. All models give those the same list, which says nothing
    about when to stop, so they are left out.
    """
    held = count_in_runs(is_valid.view(bool), degrees)
    return np.flatnonzero((held > 0) & ((held < degrees) | (method != "time")))


def _last_of_each_user(pairs: Pairs, counts: np.ndarray | int, *keys: np.ndarray) -> np.ndarray:
    """A mask of each user's last pairs in the order of the ``keys``. A user keeps at least one."""
    owners = np.arange(len(pairs.degrees)).repeat(pairs.degrees)
    first_held = pairs.offsets[1:] - np.minimum(counts, pairs.degrees - 1)
    mask = np.empty(len(owners), bool)
    mask[stable_order(owners, *keys)] = np.arange(len(owners)) >= first_held[owners]
    return mask
