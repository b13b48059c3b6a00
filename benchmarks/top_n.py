"""Top 20 for all users of the 100 M graph, beside implicit at the same K; and one new user's list.

    python benchmarks/top_n.py WORK        needs: pip install implicit

implicit gets our exported vectors, and only its call is timed. Ours is the whole command.
"""

import sys
import time
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import scipy
from implicit.cpu.als import AlternatingLeastSquares
from measure import GAEDIST, generated, measure, show
from threadpoolctl import threadpool_limits

import gaedist

CHECKED_USERS, CALLS = 5000, 2000


def by_id(file: Path, name: str) -> np.ndarray:
    """Without the last column, which only users without a history use."""
    table = pq.read_table(file)
    vectors = table["vector"].combine_chunks().flatten().to_numpy().reshape(len(table), -1)[:, :-1]
    ordered = np.zeros((table[name].to_numpy().max() + 1, vectors.shape[1]), np.float32)
    ordered[table[name].to_numpy()] = vectors
    return ordered


def race(work: Path, by: str, seen: scipy.sparse.csr_matrix) -> None:
    ours = measure(
        *GAEDIST, "recommend", work / "run", "--all", "--by", by, "--out", work / "lists.parquet", "--json"
    )
    gaedist.export(work / "run", work / "vectors", by=by)
    users, items = (by_id(work / f"vectors/{name}s.parquet", name) for name in ("user", "item"))
    with threadpool_limits(1, "blas"):
        peer = AlternatingLeastSquares(users.shape[1])
        peer.user_factors, peer.item_factors, began = users, items, time.perf_counter()
        peer.recommend(np.arange(len(users)), seen, 20)
    peer_seconds = time.perf_counter() - began

    chosen = np.sort(
        np.random.default_rng(0).choice(np.flatnonzero(users.any(1)), CHECKED_USERS, replace=False)
    )
    scores = users[chosen].astype(np.float64) @ items.T.astype(np.float64)
    scores[seen[chosen].nonzero()] = -np.inf
    expected = np.argsort(-scores, axis=1)[:, :20]
    lists = pq.read_table(work / "lists.parquet", filters=[("user", "in", chosen)]).sort_by(
        [("user", "ascending"), ("rank", "ascending")]
    )
    listed = lists["item"].to_numpy().reshape(-1, 20)
    gaps = np.take_along_axis(scores, expected, 1) - np.take_along_axis(scores, listed, 1)
    show(
        by=by,
        k=users.shape[1],
        seconds=ours["wall_seconds"],
        peak_gib=ours["peak_gib"],
        implicit_seconds=peer_seconds,
        times_faster=peer_seconds / ours["wall_seconds"],
        places_unlike_a_full_sort=int((listed != expected).sum()),
        largest_gap_there=f"{np.abs(gaps).max():.1e}",
    )


def latency(work: Path, ratings: scipy.sparse.csr_matrix) -> None:
    model, times = gaedist.load(work / "run"), []
    for user in np.random.default_rng(0).choice(ratings.shape[0], CALLS):
        history = dict(zip(ratings[user].indices.tolist(), ratings[user].data.tolist(), strict=True))
        began = time.perf_counter()
        model.recommend(history=history)
        times.append(1000 * (time.perf_counter() - began))
    show(calls=CALLS, median_ms=float(np.median(times)), slowest_percent_ms=float(np.quantile(times, 0.99)))


def main(work: Path) -> None:
    file = generated(work / "100m") / "train.parquet"
    gaedist.train(file, work / "run")
    user, item, rating = (column.to_numpy() for column in pq.read_table(file).columns)
    ratings = scipy.sparse.csr_matrix((rating.astype(np.float32), (user, item)))
    for by in ("liked", "likelihood"):
        race(work, by, ratings)
    latency(work, ratings)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
