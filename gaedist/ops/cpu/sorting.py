"""Sorting, copying and hashing of arrays in host memory, in linear time."""

import numpy as np

from gaedist.ops.cpu.jit import Array, index, serial
from gaedist.ops.random import mix

DIGIT_BITS = 11  # the counters of one digit stay in the first-level cache


def stable_order(keys: Array) -> Array:
    """The positions that sort non-negative integers, with equal ones left in order (radix sort)."""
    keys, order = keys.astype(np.int64), np.arange(len(keys))
    new_keys, new_order = np.empty_like(keys), np.empty_like(order)
    for shift in range(0, int(keys.max(initial=0)).bit_length(), DIGIT_BITS):
        _sort_by_digit(keys, order, shift, np.zeros(2**DIGIT_BITS + 1, np.int64), new_keys, new_order)
        keys, order, new_keys, new_order = new_keys, new_order, keys, order
    return order


@serial
def _sort_by_digit(
    keys: Array, order: Array, shift: int, starts: Array, new_keys: Array, new_order: Array
) -> None:
    mask = (1 << DIGIT_BITS) - 1
    for key in keys:
        starts[((key >> shift) & mask) + 1] += 1
    for digit in range(mask):
        starts[digit + 1] += starts[digit]
    for at in range(len(keys)):
        digit = (keys[at] >> shift) & mask
        new_keys[starts[digit]], new_order[starts[digit]] = keys[at], order[at]
        starts[digit] += 1


def copy_runs(source: Array, starts: Array, lengths: Array, into: Array, places: Array) -> None:
    """For each run, ``into[place : place + length] = source[start : start + length]``."""
    size = source.itemsize  # as bytes, so that one compiled kernel serves every type
    _copy_runs(source.view(np.uint8), starts * size, lengths * size, into.view(np.uint8), places * size)


@serial
def _copy_runs(source: Array, starts: Array, lengths: Array, into: Array, places: Array) -> None:
    for run in range(len(starts)):
        start, place = index(starts[run]), index(places[run])
        for at in range(index(lengths[run])):
            into[place + at] = source[start + at]


@serial
def hash_texts(offsets: Array, content: Array, hashes: Array) -> None:
    """Hash the texts of an Arrow string array. Stored graphs depend on these values."""
    for text in range(len(hashes)):
        bits = 0
        for at in range(offsets[text], offsets[text + 1]):
            bits = (bits * 0x01000193 + content[at] + 1) & 0xFFFFFFFF
        hashes[text] = mix(bits, 0)
