"""Call a JAX function on any number of points, and compile it only once."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from hamon.engine.groups import count, joined, rows
from hamon.engine.xla import numpy_rules


def batched(function: Callable, size: int) -> Callable:
    """``function`` of each row of a pytree, in batches of ``size``, with NumPy's arrays back."""
    compiled = jax.jit(numpy_rules()(jax.vmap(function)))

    def call(points: Any) -> Any:
        n = count(points)
        batches = np.arange(-(-n // size) * size).clip(max=n - 1).reshape(-1, size)
        results = [compiled(points if n == size else rows(points, own)) for own in batches]
        return rows(joined(results), np.s_[:n])

    return call
