import pytest
import torch

from gaedist.parallel.table import Table


def numbered(count, group, replicated):
    table = Table(count, 2, group, replicated)
    table.values[:] = torch.tensor(table.owned)[:, None]
    return table


@pytest.mark.parametrize("replicated", [True, False])
@pytest.mark.parametrize("count", [3, 5])
def test_lookups_work_with_empty_shards_and_empty_requests(gloo, count, replicated):
    def work(group):
        table = numbered(count, group, replicated)
        rows, (positions,) = table.lookup(torch.tensor([2, 0, 2][: group.rank], dtype=torch.int32))
        return rows[positions, 0].tolist(), torch.cat([block for _, block in table.blocks()])[:, 0].tolist()

    assert gloo.each(4, work) == [([2, 0, 2][:rank], list(range(count))) for rank in range(4)]


@pytest.mark.parametrize("replicated", [True, False])
def test_gradients_of_one_row_from_two_workers_add_up_on_its_owner(gloo, replicated):
    def work(group):
        table = numbered(4, group, replicated)
        rows, (positions,) = table.borrow(table.values.__getitem__, torch.tensor([3, group.rank]))
        (rows[positions].sum() * 10**group.rank).backward()
        owned, gradients = table.collect()
        return {
            table.owned[row]: gradient
            for row, gradient in zip(owned, gradients[:, 0].tolist(), strict=True)
            if gradient
        }

    assert gloo.each(2, work) == [{0: 1, 1: 10}, {3: 11}]


def test_a_sharded_table_moves_only_the_rows_asked_for(gloo):
    def work(group):
        table = numbered(100_000, group, replicated=False)
        return len(table.values), len(table.lookup(torch.tensor([5, 99_999, 5]))[0])

    assert gloo.each(4, work) == [(25_000, 2)] * 4


def test_workers_with_fewer_batches_keep_in_step(gloo):
    results = gloo.each(3, lambda group: list(group.in_step(range(group.rank), "empty")))

    assert results == [["empty", "empty"], [0, "empty"], [0, 1]]
