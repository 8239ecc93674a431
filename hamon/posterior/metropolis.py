"""Random-walk Metropolis (Metropolis, Rosenbluth, Rosenbluth, Teller and Teller, 1953)."""

from collections.abc import Callable

import jax.numpy as jnp
from jax import Array

from hamon.engine.streams import normal, repeat, substreams, uniform
from hamon.posterior.adapting import counted, nudged
from hamon.target import Tuning

ACCEPTANCE = 0.3
N_STEPS = 8  # in one move, since a random walk goes far less far than a Hamiltonian path


def metropolis(
    density: Callable, x: Array, tuning: Tuning, stream: Array
) -> tuple[Array, Array, Tuning]:
    """Propose y = x + noise, and accept it with probability min(1, π(y) / π(x)).

    ``x`` has a column for each chain. Returns the new x, its energy, and the tuning.
    """

    def step(walk: tuple, stream: Array) -> tuple:
        x, log_density, energy, tuning = walk
        jitter, threshold = uniform(stream, 0, 2)
        noise = normal(stream, 2, len(x))
        y = x + 2 * jitter * tuning["step"] * tuning["scale"] * noise
        there = density(y)
        accepted = jnp.log(threshold) < there.log_density - log_density  # false for NaN

        # If large noise in one coordinate goes with acceptance, it can afford a larger scale.
        surprise, size = accepted - ACCEPTANCE, noise**2 - (noise**2).mean(axis=0)
        tuning = nudged(tuning, step=surprise / 2, scale=surprise * size / 4)
        tuning = counted(tuning, nans=jnp.isnan(there.log_density))
        new, old = (y, there.log_density, there.energy), (x, log_density, energy)
        return *(jnp.where(accepted, a, b) for a, b in zip(new, old)), tuning

    start = density(x)
    walk = (x, start.log_density, start.energy, tuning)
    x, _, energy, tuning = repeat(step, walk, substreams(stream), 0, N_STEPS)
    return x, energy, tuning
