"""The block Gibbs move."""

import jax.numpy as jnp
from jax import Array

from hamon.ising.fields import update_blocks
from hamon.ising.layout import Layout


def sweep(layout: Layout, beta: Array, spins: Array, stream: Array) -> Array:
    """Redraw every spin once from P(sᵢ = +1 | the rest) = (1 + tanh βhᵢ) / 2.

    Here hᵢ = bᵢ + Σⱼ Jᵢⱼsⱼ is the local field. The spins of a block share no edge, so they are
    redrawn together. ``spins`` has a column for each chain; ``beta`` is one number or one for each.
    """

    def redraw(field: Array, noise: Array) -> Array:
        """The noise is uniform between −1 and 1."""
        return jnp.where(jnp.tanh(beta * field) > noise, 1, -1)

    return update_blocks(layout, spins, stream, redraw)
