"""Use every core. NumPy and JAX release the GIL while they compute, so threads are enough."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
# Each thread holds its own working arrays, so the cap also bounds memory on large machines.
N_CORES = min(_allowed or 1, 8)


def parallel_map(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """``function`` of each item, in order. Ctrl-C drops the items that have not started."""
    return list(_pool(os.getpid()).map(function, items) if len(items) > 1 else map(function, items))


@lru_cache(maxsize=1)
def _pool(process: int) -> ThreadPoolExecutor:
    """A forked process has none of its parent's threads, so each process makes its own."""
    return ThreadPoolExecutor(N_CORES, thread_name_prefix="hamon")
