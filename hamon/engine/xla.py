"""Ways to say simple things so that XLA makes fast code of them. None changes a result."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import field
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

once = lax.optimization_barrier
"""``once(x)`` is ``x``, but worked out one time, and not again inside each of its uses."""


def static(**options: Any) -> Any:
    """A field of a pytree dataclass that is compiled in, so that changing it compiles again."""
    return field(metadata={"static": True}, **options)


def on_cpu() -> bool:
    """Whether the tricks for a CPU apply."""
    return jax.default_backend() == "cpu"


def cpu_options(threads: bool = False, wide: bool = False) -> dict[str, Any] | None:
    """Compiler options. Only large arrays gain from ``threads``.

    ``wide`` allows 512-bit vectors. LLVM can abort on those where a row fills only part of one,
    so it is for our own moves alone, on one chain or a multiple of 16.
    """
    options: dict[str, Any] = {"xla_cpu_prefer_vector_width": 512} if wide else {}
    if not threads:  # XLA shares out even small loops, and waits longer than the work takes
        options["xla_disable_hlo_passes"] = "cpu-parallel-task-assigner"
    return options if on_cpu() else None


def apart(index: Array, function: Callable[[], Any]) -> Any:
    """``function()``, compiled apart from whatever uses its result.

    On a CPU, XLA would merge the two into a loop that it cannot vectorise, which is several times
    slower. It never merges across a branch, so we give it one on an ``index`` that is never
    negative. A GPU would have to ask the host which way to go.
    """
    if not on_cpu():
        return function()
    shapes = jax.eval_shape(function)
    return lax.cond(index >= 0, function, lambda: jax.tree.map(jnp.zeros_like, shapes))


def take(array: Array, rows: Array) -> Array:
    """``array[rows]``, without the bounds checks that would slow every read."""
    return array.at[rows].get(mode="promise_in_bounds", wrap_negative_indices=False)


def take_chains(tree: Any, chains: Array) -> Any:
    """Some chains of a pytree whose arrays have the chains last."""
    return jax.tree.map(lambda x: take(x.T, chains).T, tree)


def column_sums(x: Array) -> Array:
    """``x.sum(axis=0)`` by adding eighths together, which XLA vectorises on every version."""
    leftovers = []
    while len(x) >= 8:
        size = len(x) // 8
        leftovers += list(x[8 * size :])
        x = once(_pairwise(jnp.split(x[: 8 * size], 8)))
    return _pairwise([*x, *leftovers] or [jnp.zeros(x.shape[1:], x.dtype)])


def _pairwise(terms: list[Array]) -> Array:
    """A sum whose additions need not wait for one another."""
    half = len(terms) // 2
    return _pairwise(terms[:half]) + _pairwise(terms[half:]) if half else terms[0]


def contract(a: Array, b: Array) -> Array:
    """Sum over the first axis of both. By default a GPU would round them to 10 bits."""
    return jnp.tensordot(a, b, axes=(0, 0), precision="highest")


@contextmanager
def numpy_rules() -> Iterator[None]:
    """Broadcast and mix dtypes as NumPy does, whatever the user has set. Also a decorator."""
    with jax.numpy_rank_promotion("allow"), jax.numpy_dtype_promotion("standard"):
        yield


def signature(tree: Any) -> tuple:
    """All that decides whether a pytree can reuse a compiled program."""
    leaves, structure = jax.tree.flatten(tree)
    return structure, tuple((x.shape, x.dtype) for x in leaves)


def is_traced(*values: Any) -> bool:
    """Whether any of the values is a placeholder of ``jax.jit`` or ``jax.vmap``."""
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(values))
