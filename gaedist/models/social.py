"""Parts that read the links between users."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import scipy
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, embedding, softplus

from gaedist.models.attention import glorot
from gaedist.models.decoders import perceptron
from gaedist.models.embedding import Embedding, Layout
from gaedist.models.inputs import Part
from gaedist.models.item_to_item import as_matrix
from gaedist.models.noise import gumbel_softmax
from gaedist.models.regularisers import Encoded, Regulariser
from gaedist.ops import Edges, Key, kernels, pool, search

MOST_FRIENDS, USERS_AT_ONCE, TEMPERATURE = 24, 16_384, 0.2


class Circle(NamedTuple):
    """For each user, and last the unknown one."""

    friends: Edges  # a sample, in both directions; weights add up to 1, and grow with shared friends
    candidates: Tensor  # int64 (users, count): the nearest within two links; the unknown user pads
    is_friend: Tensor  # float, the same shape


def friends_of(layout: Layout) -> Edges:
    """With one more source, which has none."""
    links, count = layout.graph.links("users"), layout.graph.users.count + 1
    assert links
    offsets = np.append(links.offsets, links.offsets[-1])
    one_way = scipy.sparse.csr_array((np.ones_like(links.values), links.columns, offsets), (count, count))
    both = _as_edges((one_way + one_way.T).sign())
    some = _as_matrix(kernels(both.values).sample(both, both.sources, MOST_FRIENDS, Key.of("friends")))
    weights = scipy.sparse.vstack([run + (run @ some) * run for run in _runs(some)], "csr")  # triangles count
    edges = _as_edges(scipy.sparse.diags_array(1 / weights.sum(1).clip(min=1)) @ weights)
    return Edges(*(each.to(layout.group.device) for each in edges))


class Sociable(Part):
    """A user's row; and as the cost, its squared distance from the mean of the friends' rows."""

    def __init__(self, layout: Layout, rows: Embedding, weight: float) -> None:
        super().__init__()
        self.friends, self.rows, self.weight, self.width = friends_of(layout), rows, weight, rows.k + 1

    def forward(self, key: Key | None, nodes: Tensor) -> Tensor:
        links = kernels(nodes).sample(self.friends, nodes, None, None)
        rows, (own, theirs) = self.rows(key, nodes.int(), links.targets)
        own = rows.index_select(0, own)
        gaps = (own - pool(links._replace(targets=theirs), links.values, rows)) * (links.degrees > 0)[:, None]
        return torch.cat([own, self.weight * gaps.square().sum(1, True)], 1)


class Alternatives(Part):
    """A generator picks other neighbours for each user, and attention adds their rows to the user's.

    A result is that code, the picked users' mean row, and the error of rebuilding the user's links.
    """

    def __init__(
        self, layout: Layout, users: Embedding, profiles: Embedding, candidates: int, picks: int
    ) -> None:
        super().__init__()
        self.layout, self.count, self.width = layout, candidates, 2 * users.k + 1
        self.users, self.attention = users, glorot(users.k, users.k)
        self.generator = nn.ModuleDict(
            {
                "profiles": profiles,
                "selectors": nn.Linear(profiles.k, picks),
                "rebuilder": perceptron(1, 8, 1),
            }
        )

    def forward(self, key: Key | None, nodes: Tensor) -> Tensor:
        candidates, picked = self.picked(key, nodes)
        rows, (own, theirs) = self.users(key, nodes.int(), candidates.flatten().int())
        own, others = rows.index_select(0, own), picked @ embedding(theirs.view(candidates.shape), rows)
        shares = (others @ (own @ self.attention)[:, :, None]).softmax(1)
        logits = self.generator["rebuilder"](picked.sum(1)[:, :, None])[:, :, 0]
        errors = binary_cross_entropy_with_logits(logits, self._circle.is_friend[nodes], reduction="none")
        costs = (errors * (candidates < self.users.nodes)).mean(1, keepdim=True)
        return torch.cat([own + (shares * others).sum(1), others.mean(1), costs], 1)

    def picked(self, key: Key | None, nodes: Tensor) -> tuple[Tensor, Tensor]:
        """The candidates, and each pick's weights on them: (nodes, picks, candidates)."""
        friends, candidates = self._circle.friends, self._circle.candidates[nodes]
        needed, places = kernels(nodes).distinct(torch.cat([nodes, candidates.flatten()]).int())
        links = kernels(nodes).sample(friends, needed, None, None)
        rows, (own, theirs) = self.generator["profiles"](
            key and key.then("profiles"), needed.int(), links.targets
        )
        smoothed = rows.index_select(0, own) + pool(links._replace(targets=theirs), links.values, rows)
        own, theirs = (
            smoothed.index_select(0, places[: len(nodes)]),
            embedding(places[len(nodes) :].view(candidates.shape), smoothed),
        )
        products, is_real = own[:, None] * theirs, (candidates < self.users.nodes)[:, None]
        logits = (self.generator["selectors"](products) + products.sum(2, keepdim=True)).mT.masked_fill(
            ~is_real, -1e4
        )
        return candidates, gumbel_softmax(logits.contiguous(), nodes, TEMPERATURE, key) * is_real

    @cached_property
    def _circle(self) -> Circle:
        friends = friends_of(self.layout)
        weights, parts, first = _as_matrix(friends), [], 0
        for run in _runs(weights):
            near = _as_edges(run + run @ weights, first)
            near = near.without(near.each_edge(near.sources) == near.targets)
            near = near.without(kernels(near.values).beyond_first(near.offsets, 1 / near.values, self.count))
            parts.append(near.sources.new_full((len(near.sources), self.count), self.users.nodes))
            parts[-1][near.owners, near.places()], first = near.targets.long(), first + len(near.sources)
        candidates = torch.cat(parts).to(friends.sources.device)
        return Circle(
            friends,
            candidates,
            search(friends.keys(), friends.sources[:, None] << 32 | candidates)[0].float(),
        )


class Outdoing(Regulariser):
    """The recommender wants a user to like the asked items more than the picked neighbours do; the generator,
    which must be among the head's opponents, wants the reverse.
    """

    def __init__(self, weight: float, k: int) -> None:
        super().__init__()
        self.weight, self.k = weight, k

    def forward(self, encoded: Encoded) -> Tensor:
        asked, k = encoded.asked, self.k
        leads = asked.dots(asked.users[:, :k] - asked.users[:, k : 2 * k])
        return 2 * self.weight * softplus(leads if encoded.is_opponents_turn else -leads).sum()


def _runs(matrix: Any) -> list[Any]:
    return [matrix[first : first + USERS_AT_ONCE] for first in range(0, matrix.shape[0], USERS_AT_ONCE)]


def _as_matrix(edges: Edges) -> Any:
    return as_matrix(edges, len(edges.sources))


def _as_edges(matrix: Any, first: int = 0) -> Edges:
    """On the CPU."""
    (matrix := matrix.tocsr()).sort_indices()
    parts = (
        np.arange(matrix.shape[0]) + first,
        matrix.indptr.astype(np.int64),
        matrix.indices.astype(np.int32),
        matrix.data.astype(np.float32),
    )
    return Edges(*map(torch.from_numpy, parts))
