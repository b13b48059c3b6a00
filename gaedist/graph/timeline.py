"""Where to cut a time split. One moment serves all users, and pairs of the same time stay together."""

from functools import partial
from typing import NamedTuple

import numpy as np

from gaedist import progress
from gaedist.errors import UserError
from gaedist.graph.format import Split
from gaedist.graph.pairs import NEVER
from gaedist.graph.routing import Routing
from gaedist.graph.split import Rules, Since, SplitSettings
from gaedist.parallel.runner import Runner
from gaedist.progress import Bar

MOST_OVERSHOOT = 5  # times so coarse that they hold out this many times the share are of no use
# Early stopping needs pairs of known users and items: this share of those held out, or this many.
WARM_SHARE, WARM_PAIRS = 0.2, 2000


class Timeline(NamedTuple):
    """A sample of the training pairs, as columns."""

    times: np.ndarray
    users_since: np.ndarray  # the time of its user's first pair
    items: np.ndarray


def time_rules(routing: Routing, runner: Runner, settings: SplitSettings, sampled: float) -> Rules | None:
    """None if the data does not suit a split by time, and the user did not ask for one.

    Args:
        sampled: The share of the pairs to look at.
    """
    with progress.bar("Finding the latest edges", len(routing.partitions), "partitions") as bar:
        samples = runner.map(partial(_sample, routing, sampled, bar), routing.partitions)
    timeline = Timeline(*map(np.concatenate, zip(*samples, strict=True)))
    times = np.sort(timeline.times)
    wanted = {
        "test": settings.test_share * len(times),
        "valid": min(settings.valid_share * len(times), settings.valid_edges * sampled),
    }
    allowed = {"test": wanted["test"], "valid": settings.valid_share * len(times)}
    cuts: dict[str, int] = {}
    for name, count in wanted.items():
        if count < 0.5:
            continue
        firsts = np.flatnonzero(np.diff(times)) + 1
        if not len(firsts):
            return _give_up(settings, "too few of the pairs differ in time")
        cut = firsts[np.abs(len(times) - firsts - count).argmin()]
        if not settings.method and len(times) - cut > MOST_OVERSHOOT * allowed[name]:
            return _give_up(settings, "too many of the pairs share their time")
        cuts[name], times = int(times[cut]), times[:cut]

    if "valid" in cuts:
        is_known = timeline.times < cuts["valid"]
        is_held = ~is_known & (timeline.times < cuts.get("test", NEVER))
        is_warm = (timeline.users_since < cuts["valid"]) & np.isin(timeline.items, timeline.items[is_known])
        needed = 1 if settings.method else min(WARM_SHARE * is_held.sum(), WARM_PAIRS * sampled)
        if (is_held & is_warm).sum() < needed:
            return _give_up(settings, "the latest pairs are nearly all of new users or items")
    return Rules("time", *(Since(cuts[name]) if name in cuts else None for name in wanted))


def _give_up(settings: SplitSettings, reason: str) -> Rules | None:
    if settings.method:
        raise UserError(
            f"The data cannot be split by time: {reason}. Choose another --split, such as random."
        )
    progress.say(f"Splitting at random, not by time: {reason}.")
    return None


def _sample(routing: Routing, share: float, bar: Bar, partition: int) -> Timeline:
    arrivals = routing.arrivals(partition)
    pairs = arrivals.pairs.where(arrivals.pairs.take(arrivals.splits) == Split.TRAIN)
    sample = pairs.where(pairs.sample(share))
    bar.advance(1)
    return Timeline(sample.times, pairs.first_times().repeat(sample.degrees), sample.items)
