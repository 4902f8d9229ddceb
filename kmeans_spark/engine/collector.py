"""Keeps Python's garbage collector from slowing down the workers' small tasks."""

import gc
from functools import cache


@cache
def spare_the_collector() -> None:
    """A worker collects garbage after every task, and would walk all of numba's objects.

    Call it once the kernels have run. Only the first call in a process does anything.
    """
    gc.collect()
    gc.freeze()
