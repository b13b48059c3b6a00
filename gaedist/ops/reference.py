"""The kernels in PyTorch's own operators. They run on any device and define what the others compute."""

import torch
from torch import Tensor

from gaedist.ops.random import SPAN, Key, mix
from gaedist.ops.types import (
    MOMENTUM_DECAY,
    SIGNS_PER_HASH,
    SQUARES_DECAY,
    ColumnRules,
    Edges,
    Known,
    Rivals,
    RowState,
)

SCORES_AT_ONCE = 2**26


def dots(edges: Edges, codes: Tensor, rows: Tensor) -> Tensor:
    """For each edge, its source's code times its target's row. Shape (edges,)."""
    return (codes[edges.owners] * rows[edges.targets]).sum(1)


def pool(edges: Edges, weights: Tensor, rows: Tensor) -> Tensor:
    """For each source, the weighted sum of its targets' rows. Shape (sources, width)."""
    sums = weights.new_zeros(len(edges.sources), rows.shape[1])
    return sums.index_add(0, edges.owners, weights[:, None] * rows[edges.targets])


def hop(edges: Edges, wanted: Tensor | None, codes: Tensor, rows: Tensor) -> tuple[Tensor, Tensor]:
    """The errors ``dots - wanted``, and the rows pooled with them as weights."""
    errors = dots(edges, codes, rows) - (0 if wanted is None else wanted)
    return errors, pool(edges, errors, rows)


def spread(edges: Edges, terms: list[tuple[Tensor, Tensor]], into: Tensor) -> None:
    """Add each edge's weighted source code to its target's row, for one or two terms (weights, codes)."""
    for weights, codes in terms:
        into.index_add_(0, edges.targets, weights[:, None] * codes[edges.owners])


def rectified_dots(edges: Edges, shifts: Tensor, codes: Tensor, rows: Tensor) -> Tensor:
    """For each edge, its source's code times ``relu(its source's shift + its target's row)``."""
    owners = edges.owners
    return (codes[owners] * (shifts[owners] + rows[edges.targets]).relu()).sum(1)


def rectified_dots_gradients(
    edges: Edges, upstream: Tensor, shifts: Tensor, codes: Tensor, rows: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """For ``shifts``, ``codes`` and ``rows``."""
    owners = edges.owners
    hidden = (shifts[owners] + rows[edges.targets]).relu_()
    for_hidden = upstream[:, None] * codes[owners] * (hidden > 0)
    return (
        torch.zeros_like(shifts).index_add_(0, owners, for_hidden),
        torch.zeros_like(codes).index_add_(0, owners, upstream[:, None] * hidden),
        torch.zeros_like(rows).index_add_(0, edges.targets, for_hidden),
    )


def excess(
    known: Known, rivals: Rivals, weights: Tensor, codes: Tensor, rows: Tensor, floor: float, power: float
) -> tuple[Tensor, Tensor, Tensor]:
    """The sum of ``weight * max(score - floor, 0) ** (power + 1) / (power + 1)`` over each source's rivals,
    without its ``known`` edges; and the gradients for ``codes`` and ``rows``. ``power`` is 1, 1.5 or 2.
    """
    value, for_codes, for_rows = codes.new_zeros(()), torch.zeros_like(codes), torch.empty_like(rows)
    places = torch.arange(len(codes), device=codes.device)
    owners = torch.cat([edges.each_edge(places + 1) for edges in known]) - 1  # -1 in spare room
    shifted = torch.cat([edges.targets for edges in known]) - rivals.first
    columns = torch.where((shifted % rivals.stride == 0) & (owners >= 0), shifted // rivals.stride, -1)
    low, high = (
        len(rows) * each[:, None] // rivals.groups for each in (rivals.group_of, rivals.group_of + 1)
    )
    for start in range(0, len(rows), step := max(SCORES_AT_ONCE // max(len(codes), 1), 1)):
        block = rows[start : start + step]
        numbers = torch.arange(start, start + len(block), device=rows.device)
        counts = codes.new_ones(len(codes) * len(block) + 1, dtype=torch.bool)
        is_here = (columns >= start) & (columns < start + len(block))
        counts.index_fill_(0, torch.where(is_here, owners * len(block) + columns - start + 1, 0), False)
        counts = counts[1:].view(len(codes), len(block)) & (numbers >= low) & (numbers < high)
        above = (codes @ block.T).sub_(floor).relu_().mul_(counts)
        slopes = above.pow(power).mul_(weights[:, None])
        value += slopes.flatten() @ above.flatten()
        for_codes.addmm_(slopes, block)
        for_rows[start : start + step] = slopes.T @ codes
    return value / (power + 1), for_codes, for_rows


def divide(edges: Edges, hidden: Tensor, bounds: Tensor, key: Key) -> tuple[Edges, Edges]:
    """Deal the edges that are not ``hidden`` into two disjoint sets, by a hash of their ends.

    ``bounds`` is (sources, 2). Hashes below the first go to one set, up to the second to the other.
    """
    owners = edges.owners
    draws = mix(key.hash(edges.sources)[owners], edges.targets.long()).masked_fill_(hidden.bool(), SPAN)
    is_first = draws < bounds[:, 0][owners]

    def keep(is_chosen: Tensor) -> Edges:
        chosen = is_chosen.nonzero()[:, 0]
        offsets = torch.searchsorted(chosen, edges.offsets)
        return Edges(edges.sources, offsets, edges.targets[chosen], edges.values[chosen])

    return keep(is_first), keep((draws < bounds[:, 1][owners]) & ~is_first)


def sample(edges: Edges, positions: Tensor, fanout: int | None, key: Key | None) -> Edges:
    """The sources at ``positions``, each with ``fanout`` distinct edges, or with all if it has no more.

    A source's edges are cut into ``fanout`` strata, starting at a random one and wrapping round, and each
    stratum gives one. So every edge is as likely as any other, and the cost does not grow with the degree.
    """
    if fanout is None or key is None:
        return edges.take(positions)[0]
    sources, starts = edges.sources[positions], edges.offsets[positions]
    degrees = edges.offsets[positions + 1] - starts
    chosen = Edges.of(sources, kept := degrees.clamp(max=fanout), edges.targets, edges.values)
    owners = torch.repeat_interleave(kept)
    keys, degrees, counts = key.hash(sources)[owners], degrees[owners], kept[owners]
    strata, stride = (
        torch.arange(len(owners), device=owners.device) - chosen.offsets[owners],
        degrees.double() / counts,
    )
    low, high = (
        (strata * stride).long(),
        torch.where(strata == counts - 1, degrees, ((strata + 1) * stride).long()),
    )
    places = ((mix(keys, counts) * degrees >> 32) + low + (mix(keys, strata) * (high - low) >> 32)) % degrees
    taken = starts[owners] + ((owners << 32 | places).sort().values & 0xFFFFFFFF)
    return chosen._replace(targets=edges.targets[taken], values=edges.values[taken])


def unasked(edges: Edges, is_asking: Tensor, bound: int, key: Key, from_users: bool) -> Edges:
    """Without the edges that ``divide`` puts below ``bound`` for the users in the mask ``is_asking``."""
    owners = edges.owners
    users, items = (edges.sources[owners], edges.targets.long())[:: 1 if from_users else -1]
    kept = (~is_asking[users] | (mix(key.hash(users), items) >= bound)).nonzero()[:, 0]
    return Edges(
        edges.sources, torch.searchsorted(kept, edges.offsets), edges.targets[kept], edges.values[kept]
    )


def negatives(known: Edges, counts: Tensor, targets: int, key: Key) -> Edges:
    """For each source, ``counts`` draws among the ``targets`` that it has no ``known`` edge to, with value 0.

    The free targets are cut into as many strata, so draws ascend without a sort and need no rejection. They
    repeat if they are many. A source that has all targets gets none.
    """
    free = targets - known.degrees
    owners = torch.repeat_interleave(counts := counts * (free > 0))
    drawn = Edges.of(known.sources, counts, owners, known.values.new_zeros(len(owners)))
    strata, free = drawn.places(), free[owners]
    ranks = (strata * free + (mix(key.hash(known.sources)[owners], strata) * free >> 32)) // counts[owners]
    # Below its k-th known target, a source has ``target - k`` free ones.
    skipped = torch.searchsorted(known.keys() - known.places(), owners << 32 | ranks, right=True)
    return drawn._replace(targets=(ranks + skipped - known.offsets[owners]).int())


def buckets(values: Tensor, borders: Tensor) -> Tensor:
    """For each value, how many of a few ascending borders lie below it, as int32."""
    return torch.bucketize(values, borders, out_int32=True)


def by_type(edges: Edges, types: Tensor, count: int) -> Edges:
    """A source for each source and type, over rows that hold a part for each type. Edges of value 0 leave."""
    kept = edges.values.nonzero()[:, 0]
    owners, by_owner = (edges.owners * count + types)[kept].sort(stable=True)
    sources, kept = edges.sources.repeat_interleave(count), kept[by_owner]
    offsets = torch.searchsorted(owners, torch.arange(len(sources) + 1, device=owners.device))
    return Edges(sources, offsets, (edges.targets * count + types)[kept], edges.values[kept])


def transpose(edges: Edges, count: int) -> Edges:
    """The same edges, from each of ``count`` targets to ascending sources."""
    by_target, degrees = order(edges.targets), torch.bincount(edges.targets, minlength=count)
    sources = edges.sources.int().repeat_interleave(edges.degrees, output_size=len(by_target))
    return Edges.of(
        torch.arange(count, device=degrees.device), degrees, sources[by_target], edges.values[by_target]
    )


def beyond_first(offsets: Tensor, ranks: Tensor, count: int) -> Tensor:
    """A mask of the edges outside their source's ``count`` of lowest rank. Ties keep the earlier."""
    owners, by_rank = torch.repeat_interleave(offsets.diff(), output_size=len(ranks)), order(ranks)
    is_beyond = torch.arange(len(ranks), device=ranks.device) - offsets[owners] >= count
    return torch.empty_like(is_beyond).index_copy_(0, by_rank[order(owners[by_rank])], is_beyond)


def uniform(ids: Tensor, width: int, key: Key) -> Tensor:
    """For each id, ``width`` floats strictly between 0 and 1."""
    return ((mix(key.hash(ids.long())[:, None], torch.arange(width, device=ids.device)) >> 9) + 0.5) / 2**23


def order(keys: Tensor) -> Tensor:
    """The positions that sort non-negative integers, with equal ones left in order."""
    return keys.argsort(stable=True)


def distinct(ids: Tensor) -> tuple[Tensor, Tensor]:
    """The distinct ids as int64, ascending, and each id's int32 position among them."""
    values, positions = ids.unique(return_inverse=True)
    return values.long(), positions.int()


def keep_best(scores: Tensor, first_item: int, seen: Edges, best: Tensor, items: Tensor) -> None:
    """Merge the scores of items ``first_item`` onwards into each user's ``best`` scores and ``items``.

    Seen items are left out, ties go to the earlier item, and ``scores`` is overwritten.
    """
    columns, width = seen.targets.long() - first_item, scores.shape[1]
    penalties = torch.where((columns >= 0) & (columns < width), -torch.inf, 0)
    scores.view(-1).index_add_(0, seen.owners * width + columns.clamp(0, width - 1), penalties)
    # ``topk`` breaks ties at will, so it gets integers that order like the scores, and then by position.
    bits = (scores + 0.0).view(torch.int32)
    keys = (
        (bits ^ ((bits >> 31) & 0x7FFFFFFF)).long().mul_(SPAN).sub_(torch.arange(width, device=bits.device))
    )
    found = keys.topk(min(best.shape[1], width)).indices
    ranked, places = torch.cat([best, scores.gather(1, found)], 1).sort(dim=1, descending=True, stable=True)
    items[:] = torch.cat([items, first_item + found], 1).gather(1, places[:, : best.shape[1]])
    best[:] = ranked[:, : best.shape[1]]


def draw(state: RowState, rows: Tensor, first_row: int, rules: ColumnRules, key: Key) -> Tensor:
    """The given rows, each entry moved up or down by its posterior deviation.

    The mean squared gradient estimates the curvature of the loss, and so how well the data pin an
    entry down. The loss is nearly quadratic, so a random sign serves as well as a Gaussian.
    """
    precision = state.squares[rows] / state.clock[rows, 1:2].clamp(min=1) + rules.damping
    columns = torch.arange(state.values.shape[1], device=rows.device)
    bits = mix(key.hash(first_row + rows)[:, None], columns // SIGNS_PER_HASH) >> (columns % SIGNS_PER_HASH)
    return state.values[rows] + (1 - 2 * (bits & 1)) * (rules.noise / precision).sqrt()


def update(
    state: RowState, rows: Tensor, gradients: Tensor, rules: ColumnRules, step: int | Tensor
) -> Tensor:
    """One step of Adam on distinct rows. Negative ones are passed over.

    A row that has waited gets the prior's pull for all the steps that passed. ``step`` counts from 1.

    Returns:
        Shape (width + 1,): for each column the sum of value squared plus variance, with rows weighted
        by the steps that passed; then the sum of those weights.
    """
    rows, gradients = rows[rows >= 0], gradients[rows >= 0]
    last, steps, updates = state.clock[rows].split(1, dim=1)
    passed = (step - last).clamp(min=1)
    steps, updates = SQUARES_DECAY * steps + passed, SQUARES_DECAY * updates + 1
    kept = MOMENTUM_DECAY**passed
    squares = SQUARES_DECAY * state.squares[rows] + gradients.square()
    push = kept * state.momentum[rows] + (1 - kept) * (gradients + passed * rules.decay * state.values[rows])
    precision = squares / steps + rules.damping
    values = state.values[rows] - rules.rate * push / (precision * steps / updates).sqrt()
    clock = torch.cat([torch.zeros_like(last) + step, steps, updates], 1)
    for tensor, new in zip(state, (values, push, squares, clock), strict=True):
        tensor[rows] = new
    return torch.cat([(passed * (values.square() + rules.noise / precision)).sum(0), passed.sum(0)])
