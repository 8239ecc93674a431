"""Random numbers cheap enough to keep up with a Gibbs sweep.

``jax.random`` would cost more than the rest of an update, so it only seeds the chains.
From there we follow SplitMix (Steele, Lea and Flood, 2014) at 32 bits: a *stream* is a pair
(start, step), and its k-th number is ``mix(start + k * step)``. Nothing is stored, so sweep t
of a chain sees the same numbers whatever the schedule. Chains are on the last axis throughout.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from hamon.engine.xla import is_traced


def as_key(key: Any) -> Array:
    """A typed JAX key, from a typed or a legacy one."""
    if getattr(key, "dtype", None) == np.uint32 and key.shape in ((2,), (4,)):
        return jax.random.wrap_key_data(key, impl="threefry2x32" if len(key) == 2 else "rbg")
    if isinstance(key, Array) and jnp.issubdtype(key.dtype, jax.dtypes.prng_key) and not key.ndim:
        return key
    raise TypeError(f"key is {key!r}; pass one JAX key first, such as jax.random.key(0).")


def concrete_key(key: Any) -> Array:
    """A typed key, outside any JAX transformation."""
    key = as_key(key)
    if is_traced(jax.random.key_data(key)):
        raise TypeError(
            "key is being traced, but this function compiles and batches by itself. "
            "Call it outside jax.jit and jax.vmap, or use sample_states."
        )
    return key


def numpy_generator(key: Any) -> np.random.Generator:
    """A NumPy generator that the key determines, for work done outside JAX."""
    return np.random.default_rng(np.asarray(jax.random.key_data(as_key(key))))


@partial(jax.jit, static_argnums=1)
def chain_seeds(key: Array, n_chains: int) -> Array:
    """Two streams for each chain, shape ``(2, 2, chains)``."""
    return jnp.moveaxis(jax.random.bits(key, (n_chains, 2, 2), jnp.uint32), 0, -1)


def mix(x: Array) -> Array:
    """MurmurHash3's 32-bit finaliser: flipping any input bit flips about half the output bits."""
    x = (x ^ (x >> 16)) * np.uint32(0x85EBCA6B)
    x = (x ^ (x >> 13)) * np.uint32(0xC2B2AE35)
    return x ^ (x >> 16)


def bits(stream: Array, index: Any) -> Array:
    """The ``index``-th 32 bits of a stream. An odd step visits all 2³² values."""
    return mix(stream[0] + jnp.asarray(index).astype(jnp.uint32) * (stream[1] | 1))


def repeat(step: Callable, state: Any, seeds: Array, first: Any, count: Any) -> Any:
    """Apply ``step(state, stream)`` ``count`` times, with streams number ``first`` onwards.

    Stream t takes its start from one of a chain's two seed streams and its step from the other.
    """

    def body(t: Array, carry: tuple) -> tuple:
        state, stream = carry
        # Made one turn ahead, or XLA would work the stream out again for every spin.
        return step(state, stream), bits(seeds, t + 1)

    return lax.fori_loop(first, first + count, body, (state, bits(seeds, first)))[0]


def substreams(stream: Array) -> Array:
    """Seeds for ``repeat``, so that one step can be made of several."""
    return bits(stream[:, None], jnp.arange(4)[:, None]).reshape(2, 2, -1)


def keys(stream: Array) -> Array:
    """A JAX key for each chain, for moves that use ``jax.random``."""
    return jax.random.wrap_key_data(stream.T, impl="threefry2x32")


def noise(stream: Array, start: Any, count: int) -> Array:
    """Numbers ``start``, ``start + 1``, ... of each chain's stream, shape ``(count, chains)``.

    They are uniform on 2²⁴ points placed symmetrically inside (−1, 1).
    """
    words = bits(stream, (start + jnp.arange(count, dtype=jnp.int32))[:, None])
    return ((words.view(jnp.int32) >> 7) | 1).astype(jnp.float32) * 2.0**-24


def uniform(stream: Array, start: Any, count: int) -> Array:
    """``noise``, moved to the interval from 0 to 1."""
    return (noise(stream, start, count) + 1) / 2


def normal(stream: Array, start: Any, count: int) -> Array:
    """``noise``, turned into standard normal numbers."""
    return 2**0.5 * lax.erf_inv(noise(stream, start, count))
