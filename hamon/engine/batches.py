"""Call a JAX function on any number of points, and compile it only once."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import jax
import numpy as np

from hamon.engine.groups import count, joined, rows
from hamon.engine.parallel import parallel_map
from hamon.engine.xla import cpu_options, numpy_rules, signature


def in_batches(function: Callable, fixed: Any, points: Any, size: int) -> Any:
    """``function(fixed, batch)`` for batches of ``size`` rows of a pytree, joined in NumPy."""
    n = count(points)

    def call(first: int) -> Any:
        own = (
            np.s_[first : first + size]
            if first + size <= n
            else np.arange(first, first + size).clip(max=n - 1)
        )
        return jax.device_get(compiled(fixed, rows(points, own)))

    compiled = _compiled(function, signature(fixed))
    results = [call(0), *parallel_map(call, range(size, n, size))]
    return rows(joined(results), np.s_[:n])


def batched(function: Callable, size: int) -> Callable:
    """``function`` of each row of a pytree."""
    return partial(in_batches, jax.vmap(lambda _, x: function(x), (None, 0)), None, size=size)


@lru_cache(48)
def _compiled(function: Callable, _signature: tuple) -> Callable:
    return jax.jit(numpy_rules()(function), compiler_options=cpu_options())
