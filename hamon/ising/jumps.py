"""A move that jumps straight to the scouted modes."""

import jax
import jax.numpy as jnp
from jax import Array

from hamon.engine.streams import noise, uniform
from hamon.engine.xla import contract
from hamon.ising.fields import energy
from hamon.ising.layout import Layout


def jump(layout: Layout, modes: Array, beta: Array, spins: Array, stream: Array) -> Array:
    """Propose a whole new state from q, a mixture of the modes, whatever the present one.

    In mode k the spins are independent, with means tanh βhₖ; ``modes`` has the fields hₖ as its
    columns. The Metropolis–Hastings rule accepts with probability min(1, w(new) / w(old)), where
    w = exp(−βE) / q. That works where the modes are nearly independent, as around a hub.
    """
    free = layout.free[:, None]
    fields = jnp.where(free, modes, 0)
    pulls = jnp.abs(fields[..., None] * beta)
    log_norms = (pulls + jnp.log1p(jnp.exp(-2 * pulls))).sum(axis=0)  # Σ log 2 cosh βh

    def log_weight(spins: Array) -> Array:
        log_q = jax.nn.logsumexp(beta * contract(fields, spins) - log_norms, axis=0)
        return -beta * energy(layout, spins) - log_q

    choice, threshold = uniform(stream, len(spins), 2)
    chosen = fields[:, (choice * fields.shape[1]).astype(int)]
    fresh = jnp.where(jnp.tanh(beta * chosen) > noise(stream, 0, len(spins)), 1, -1)
    proposal = jnp.where(free, fresh, spins)
    return jnp.where(jnp.log(threshold) < log_weight(proposal) - log_weight(spins), proposal, spins)
