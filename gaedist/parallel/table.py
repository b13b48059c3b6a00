"""A table of rows that the workers share.

Each row, with its optimiser state, is kept and updated by one owner. Placement decides only how
rows travel: a replicated table sends all of them to every worker, a sharded one those asked for.
"""

from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple

import torch
from pydantic import PositiveInt
from torch import Tensor

from gaedist.config import Settings
from gaedist.ops import kernels
from gaedist.parallel.group import Group, sizes_of

BLOCK_BYTES = 2**23
"""Work on a whole table goes in blocks of this size, so that it needs no second copy."""

Read = Callable[[Tensor], Tensor]
"""Makes the rows to hand out, from their positions on the owner."""


class TableSettings(Settings):
    placement: Literal["auto", "replicated", "sharded"] = "auto"
    small_rows: PositiveInt = 65_536
    """Up to here, every row of a table learns at every step, and ``auto`` replicates it."""
    precision: Literal["float32", "bfloat16"] | None = None
    """Of the rows as a training step's kernels read them. Stored rows, sums and gradients are float32."""


class _Loan(NamedTuple):
    """Rows that were handed out, and the way back for their gradients."""

    rows: Tensor
    lent: Tensor  # positions on this owner, worker after worker
    lent_counts: list[int]
    borrowed_counts: list[int]


class Table:
    def __init__(self, count: int, width: int, group: Group, replicated: bool) -> None:
        self.count, self.width, self.group, self.replicated = count, width, group, replicated
        self.bounds, self.owned = group.bounds(count), group.share(count)
        self.values = torch.zeros(len(self.owned), width, device=group.device)
        self.version = 0  # counts changes
        self._loan: _Loan | None = None
        self._replica: Tensor | None = None

    @property
    def is_at_hand(self) -> bool:
        """Whether a lookup is free: this worker has all rows."""
        return self.replicated or self.group.size == 1

    @property
    def is_lent(self) -> bool:
        """Whether gradients wait for ``collect``."""
        return self._loan is not None

    @property
    def block_rows(self) -> int:
        return max(BLOCK_BYTES // (4 * self.width), 1)

    def changed(self) -> None:
        """To be called after writing to ``values``."""
        self._replica, self.version = None, self.version + 1

    def owned_blocks(self) -> Iterator[slice]:
        """Runs of positions in ``values``."""
        return _runs(0, len(self.owned), self.block_rows)

    def blocks(self, block_rows: int | None = None) -> Iterator[tuple[int, Tensor]]:
        """All rows, in order, as the number of a block's first row and the block."""
        if self.is_at_hand:
            yield 0, self._whole()
            return
        for owner in range(self.group.size):
            for run in _runs(self.bounds[owner], self.bounds[owner + 1], block_rows or self.block_rows):
                if owner == self.group.rank:
                    block = self.values[run.start - self.owned.start : run.stop - self.owned.start]
                else:
                    block = self.values.new_empty(run.stop - run.start, self.width)
                yield run.start, self.group.broadcast(block, owner)

    def lookup(self, *ids: Tensor) -> tuple[Tensor, list[Tensor]]:
        """Rows that cover the ids, in ascending order, and each id's position among them."""
        if self.is_at_hand:
            return self._whole(), list(ids)
        loan, positions = self._lend(self.values.__getitem__, ids)
        return loan.rows, positions

    def borrow(self, read: Read, *ids: Tensor) -> tuple[Tensor, list[Tensor]]:
        """Like ``lookup``, for rows whose ``grad`` will go back to their owners in ``collect``."""
        self._loan, positions = (
            (self._lend_all(read), list(ids)) if self.replicated else self._lend(read, ids)
        )
        rows = self._loan.rows.requires_grad_()
        rows.grad = torch.zeros_like(rows)
        return rows, positions

    def collect(self) -> tuple[Tensor, Tensor]:
        """Ascending positions in ``values``, and their gradients summed over all workers."""
        loan, self._loan = self._loan, None
        assert loan is not None and loan.rows.grad is not None
        gradients = self.group.swap(loan.rows.grad, loan.borrowed_counts, loan.lent_counts)
        if self.group.size == 1:
            return loan.lent, gradients
        if self.replicated:
            return loan.lent, gradients.view(self.group.size, *self.values.shape).sum(0)
        positions, places = kernels(gradients).distinct(loan.lent)
        return positions, gradients.new_zeros(len(positions), self.width).index_add_(0, places, gradients)

    def forgive(self) -> None:
        """End a loan without taking its gradients."""
        self._loan = None

    def _whole(self) -> Tensor:
        if self.group.size == 1:
            return self.values
        if self._replica is None:
            self._replica = self._lend_all(lambda _: self.values).rows
        return self._replica

    def _lend_all(self, read: Read) -> _Loan:
        lent = torch.arange(len(self.owned), device=self.values.device)
        lent_counts, borrowed_counts = [len(lent)] * self.group.size, sizes_of(self.bounds)
        return _Loan(self.group.to_all(read(lent), borrowed_counts), lent, lent_counts, borrowed_counts)

    def _lend(self, read: Read, ids: tuple[Tensor, ...]) -> tuple[_Loan, list[Tensor]]:
        wanted, positions = kernels(self.values).distinct(torch.cat(ids))
        borrowed_counts = sizes_of(torch.searchsorted(wanted, wanted.new_tensor(self.bounds)).tolist())
        lent_counts = self.group.swap_counts(borrowed_counts)
        lent = self.group.swap(wanted, borrowed_counts, lent_counts) - self.owned.start
        rows = self.group.swap(read(lent), lent_counts, borrowed_counts)
        return _Loan(rows, lent, lent_counts, borrowed_counts), list(
            positions.split([len(each) for each in ids])
        )


def _runs(first: int, last: int, size: int) -> Iterator[slice]:
    return (slice(start, min(start + size, last)) for start in range(first, last, size))
