"""Runs first in each process that a test starts. Most of them do little but import PyTorch."""

import atexit
import gc

gc.set_threshold(100_000)
atexit.register(gc.freeze)
