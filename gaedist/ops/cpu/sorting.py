"""Sorting, copying and hashing of arrays in host memory, in linear time."""

import numpy as np

from gaedist.ops.cpu.jit import Array, index, serial
from gaedist.ops.random import mix

DIGIT_BITS = 16  # the counters of one digit stay in the second-level cache


def stable_order(*keys: Array) -> Array:
    """The positions that sort by non-negative integers, the first key first; ties stay in order.

    A radix sort. The positions are int32 where they fit, which halves what each pass moves.
    """
    count = len(keys[0])
    order = np.arange(count, dtype=np.int32 if count < 2**31 else np.int64)
    spare = np.empty_like(order)
    for key in reversed(keys):
        highest = int(key.max(initial=0))
        for shift in range(0, highest.bit_length(), DIGIT_BITS):
            digits = (key >> shift if shift else key).astype(np.uint16)
            _sort_by_digit(
                digits, order, np.zeros(min(highest >> shift, 2**DIGIT_BITS) + 2, np.uint64), spare
            )
            order, spare = spare, order
    return order


@serial
def _sort_by_digit(digits: Array, order: Array, starts: Array, into: Array) -> None:
    for digit in digits:
        starts[index(digit) + index(1)] += index(1)
    for digit in range(1, len(starts)):
        starts[digit] += starts[digit - 1]
    for position in order:
        digit = digits[index(position)]
        into[starts[digit]] = position
        starts[digit] += index(1)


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
