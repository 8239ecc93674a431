"""The connected parts of a bonded graph, for many chains at once."""

import jax.numpy as jnp
from jax import Array, lax

from hamon.engine.xla import once, take


def find_roots(edges: Array, bonded: Array, n_slots: int) -> Array:
    """For each spin of each chain, the flat index of the first spin in its cluster.

    Every spin points to a parent. In each pass, each bond between two trees hangs the later
    root under the earlier, and then every spin jumps up to its root. A few passes suffice.
    """
    shape = (n_slots, bonded.shape[1])

    def jump(carry: tuple[Array, Array]) -> tuple[Array, Array]:
        parent, _ = carry
        grandparent = take(parent, parent)
        return take(grandparent, grandparent), parent

    def merge(carry: tuple[Array, Array]) -> tuple[Array, Array]:
        before, _ = carry
        one, other = (take(before.reshape(shape), end) for end in edges)
        later = jnp.maximum(one, other)
        earlier = jnp.where(bonded, jnp.minimum(one, other), later)
        parent = before.at[later].min(
            earlier, mode="promise_in_bounds", wrap_negative_indices=False
        )
        return lax.while_loop(changed, jump, (parent, before))[0], before

    def changed(carry: tuple[Array, Array]) -> Array:
        return (carry[0] != carry[1]).any()

    itself = jnp.arange(shape[0] * shape[1], dtype=jnp.int32)
    return lax.while_loop(changed, merge, (itself, itself - 1))[0].reshape(shape)


def cluster_sums(values: Array, root: Array) -> Array:
    """The sum of each cluster's values, at its root."""
    sums = jnp.zeros(values.size, values.dtype).at[root].add(values, mode="promise_in_bounds")
    return sums.reshape(values.shape)


def from_roots(values: Array, root: Array) -> Array:
    """For each spin, the value at its root."""
    return take(once(values).ravel(), root)
