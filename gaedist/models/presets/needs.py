"""What presets need of the data, and what to tell a user whose data lacks it."""

from collections.abc import Callable
from typing import NamedTuple

from gaedist.graph import Graph
from gaedist.models.texts import MOST_REVIEWS, text_columns


class Need(NamedTuple):
    name: str
    is_met: Callable[[Graph], object]
    fix: str


RATINGS = Need(
    "ratings",
    lambda graph: graph.scale,
    "The data has none, or all are the same. Use resgae with its default heads, mf or popularity.",
)
ONE_SET = Need(
    "one kind of node",
    lambda graph: graph.is_one_set,
    "If both ids name such nodes, add --links undirected or directed.",
)
TWO_SETS = Need(
    "users and items",
    lambda graph: not graph.is_one_set,
    "To take sources for users and targets for items, add --links none.",
)
DIRECTION = Need("directed links", lambda graph: graph.relation.links == "directed", "Add --links directed.")
TYPES = Need(
    "typed links or ratings",
    lambda graph: graph.relation.types or graph.scale,
    "Name the types' column with --columns type=NAME.",
)
TIMES = Need("times", lambda graph: graph.has_column("time"), "Name their column with --columns time=NAME.")
SOCIAL = Need("links between users", lambda graph: graph.links("users"), "Give them with --user-graph.")
ITEM_FEATURES = Need(
    "item features", lambda graph: graph.features("items"), "Give them with --item-features."
)
REVIEWS = Need(
    "reviews",
    lambda graph: graph.relation.has_texts and graph.edges <= MOST_REVIEWS,
    f"Name their column with --columns text=NAME. There may be up to {MOST_REVIEWS:,}.",
)
USER_FEATURES = Need(
    "user features", lambda graph: graph.features("users"), "Give them with --user-features."
)
ITEM_TEXT = Need(
    "item texts or reviews",
    lambda graph: text_columns(graph, "items") or REVIEWS.is_met(graph),
    "Give a column of text with --item-features, or name the reviews with --columns text=NAME.",
)
