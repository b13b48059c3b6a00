"""From a field's cells to its columns of the features matrix."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy

from gaedist.ingest.side.cells import as_numbers, flat
from gaedist.ingest.side.kinds import Field
from gaedist.ingest.side.words import folded, words_of

Sparse: TypeAlias = Any  # a SciPy CSR array

Fit = dict[str, Any]
"""What an encoding has learned from a field, as JSON: its terms, centres and scales."""

FARTHEST = 6.0
"""In deviations from the mean."""


class Encoder:
    """Gives a row to each node, in which the file's rows for that node are merged.

    Args:
        owners: For each row of the file, its node's place among the distinct nodes; ascending.
    """

    def __init__(self, owners: np.ndarray, vocabulary: int) -> None:
        self._owners, self._vocabulary = owners, vocabulary
        self._nodes = int(owners[-1]) + 1

    def __call__(self, field: Field, fit: Fit) -> Sparse:
        """Shape (nodes, the field's width). The rows that are not empty have a mean squared norm of 1.

        An empty ``fit`` is filled. One that is filled encodes these nodes like the earlier ones.
        """
        self._fit = fit
        match field.kind:
            case "number" | "date":
                matrix = self._standardised(self._tamed(self._mean(field.values[:, None])))
            case "vector":
                matrix = self._vectors(field.values)
            case "boolean":
                rows = np.flatnonzero(~np.isnan(field.values))
                matrix = self._labels(rows, pa.array(field.values[rows] != 0).cast(pa.string()))
            case "category" | "list":
                matrix = self._labels(*flat(field.values))
            case "counts":
                matrix = self._counts(*flat(field.values))
            case _:
                matrix = self._text(field.values)
        matrix.eliminate_zeros()
        if matrix.nnz:
            squares = np.square(matrix.data).sum(dtype=np.float64)
            matrix.data /= self._kept(
                "size", lambda: np.sqrt(squares / np.count_nonzero(np.diff(matrix.indptr)))
            )
        return matrix.astype(np.float32, copy=False)

    def _kept(self, name: str, find: Callable[[], Any]) -> np.ndarray:
        if name not in self._fit:
            self._fit[name] = np.asarray(find()).tolist()
        return np.asarray(self._fit[name])

    def _mean(self, values: np.ndarray) -> np.ndarray:
        """Over each node's rows, of the values that are not NaN."""
        if self._nodes == len(values):
            return values
        starts = np.flatnonzero(np.diff(self._owners, prepend=-1))
        sums = np.add.reduceat(np.nan_to_num(values), starts, dtype=np.float64)
        counts = np.add.reduceat(~np.isnan(values), starts, dtype=np.int32)
        return (sums / np.where(counts, counts, np.nan)).astype(values.dtype)

    def _vectors(self, values: Any) -> Sparse:
        if isinstance(values, np.ndarray):
            values = self._mean(_finite(values, np.nan))
            filled, nonzero = np.count_nonzero(~np.isnan(values)), np.count_nonzero(np.abs(values) > 0)
        else:
            filled, nonzero = values.shape[0] * values.shape[1], values.count_nonzero()
        if self._kept("is_dense", lambda: 2 * nonzero > filled):
            return self._standardised(
                values if isinstance(values, np.ndarray) else _finite(values.toarray(), np.nan)
            )
        matrix = scipy.sparse.csr_array(values, dtype=np.float32)
        matrix.sum_duplicates()
        matrix.data = _finite(matrix.data, 0)
        matrix.eliminate_zeros()
        if matrix.nnz:
            matrix.data = np.arcsinh(
                matrix.data / np.float32(self._kept("unit", lambda: np.median(np.abs(matrix.data))))
            )
        return matrix

    def _labels(self, rows: np.ndarray, labels: pa.Array) -> Sparse:
        coded = labels.dictionary_encode()
        terms = pc.utf8_rtrim(folded(coded.dictionary), ".").dictionary_encode()
        matrix = self._tally(rows, terms.indices.take(coded.indices), len(terms.dictionary))
        matrix = self._useful(matrix, terms.dictionary)
        matrix.data[:] = 1
        return _unit_rows(matrix)

    def _counts(self, rows: np.ndarray, entries: pa.Array) -> Sparse:
        coded = entries.dictionary_encode()
        parts = pc.extract_regex(coded.dictionary, r"^(?P<word>.*?)(?::(?P<count>[\d.]+))?$")
        counts = np.nan_to_num(as_numbers(pc.struct_field(parts, "count")), nan=1)
        return self._tf_idf(rows, coded, np.arange(len(parts)), pc.struct_field(parts, "word"), counts)

    def _text(self, text: pa.Array) -> Sparse:
        # Splitting at spaces is quick, and leaves the slower work on letters to the distinct pieces.
        lists = pc.ascii_split_whitespace(text)
        coded = lists.flatten().dictionary_encode()
        pieces, words = words_of(coded.dictionary)
        rows = np.repeat(np.arange(len(text), dtype=np.int32), pc.list_value_length(lists).fill_null(0))
        return self._tf_idf(rows, coded, pieces, words, np.ones(len(words), np.float32))

    def _tf_idf(
        self, rows: np.ndarray, coded: pa.Array, pieces: np.ndarray, words: pa.Array, counts: np.ndarray
    ) -> Sparse:
        """``rows`` hold the ``coded`` pieces, and distinct piece ``pieces[i]`` holds ``words[i]``."""
        terms = words.dictionary_encode()
        shape = len(coded.dictionary), len(terms.dictionary)
        in_pieces = scipy.sparse.csr_array(
            (counts, (pieces.astype(np.int32), terms.indices.to_numpy())), shape
        )
        matrix = self._useful(self._tally(rows, coded.indices, shape[0]) @ in_pieces, terms.dictionary)
        holders = np.bincount(matrix.indices, minlength=matrix.shape[1])
        described = np.count_nonzero(np.diff(matrix.indptr))
        rarity = self._kept("rarity", lambda: np.log(described / holders)).astype(np.float32) + 1
        repeats = np.repeat(np.bincount(self._owners).astype(np.float32), np.diff(matrix.indptr))
        matrix.data = np.log1p(matrix.data / repeats) * rarity[matrix.indices]
        return _unit_rows(matrix)

    def _tally(self, rows: np.ndarray, codes: pa.Array, width: int) -> Sparse:
        """How often each node has each code. ``rows`` ascend."""
        firsts = np.searchsorted(self._owners, np.arange(self._nodes + 1)).astype(rows.dtype)
        entries = np.ones(len(rows), np.float32), codes.to_numpy().copy(), np.searchsorted(rows, firsts)
        return scipy.sparse.csr_array(entries, (self._nodes, width))

    def _useful(self, matrix: Sparse, terms: pa.Array) -> Sparse:
        """The columns of the commonest terms. One that a single node has, or all have, relates no nodes."""
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
        if "terms" not in self._fit:
            holders = np.bincount(matrix.indices, minlength=len(terms))
            useful = np.flatnonzero((holders > 1) & (holders < self._nodes))
            ranking = pa.table({"holders": -holders[useful], "term": terms.take(useful)})
            ranking = ranking.sort_by([("holders", "ascending"), ("term", "ascending")])
            self._fit["terms"] = ranking["term"][: self._vocabulary].to_pylist()
        matrix.resize(self._nodes, len(terms) + 1)  # an empty column, for the terms that are not here
        matrix = matrix[
            :, pc.index_in(pa.array(self._fit["terms"], terms.type), terms).fill_null(len(terms)).to_numpy()
        ]
        matrix.sort_indices()
        return matrix

    def _tamed(self, values: np.ndarray) -> np.ndarray:
        """Linear near the median and logarithmic far from it, so that huge values do not hide the rest."""
        known = values[~np.isnan(values)].astype(np.float64)
        middle = self._kept("middle", lambda: np.median(known) if len(known) else 0.0)
        distances = np.abs(known[known != middle] - middle)
        unit = self._kept("unit", lambda: np.median(distances) if len(distances) else 1.0)
        return np.arcsinh((values - np.float64(middle)) / unit)

    def _standardised(self, values: np.ndarray) -> Sparse:
        """Each column on its own, in place. What is missing gets the mean, which is 0."""
        is_missing = np.isnan(values)
        known = np.maximum(len(values) - is_missing.sum(axis=0), 1)
        values[is_missing] = 0
        values -= self._kept("means", lambda: values.sum(axis=0, dtype=np.float64) / known).astype(
            values.dtype
        )
        values[is_missing] = 0
        squares = np.einsum("ij,ij->j", values, values, dtype=np.float64)
        deviations = self._kept("deviations", lambda: np.sqrt(squares / known))
        values /= np.where(deviations > 0, deviations, 1).astype(values.dtype)
        rows, width = values.shape
        columns = np.tile(np.arange(width, dtype=np.int32), rows)
        entries = values.clip(-FARTHEST, FARTHEST, out=values).ravel(), columns, np.arange(rows + 1) * width
        return scipy.sparse.csr_array(entries, values.shape)


def as_it_is(field: Field, fit: Fit) -> Sparse:
    """For a matrix that is encoded already, and has a row for each node."""
    fit["is_encoded"] = True
    matrix = scipy.sparse.csr_array(field.values)
    matrix.sum_duplicates()
    matrix.data = _finite(matrix.data, 0)
    return matrix


def _finite(values: np.ndarray, otherwise: float) -> np.ndarray:
    with np.errstate(over="ignore"):
        values = values.astype(np.float32)
    values[~np.isfinite(values)] = otherwise
    return values


def _unit_rows(matrix: Sparse) -> Sparse:
    norms = np.sqrt(matrix.power(2).sum(axis=1))
    matrix.data /= np.repeat(norms, np.diff(matrix.indptr))
    return matrix
