"""Hamiltonian Monte Carlo (Duane, Kennedy, Pendleton and Roweth, 1987)."""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from hamon.engine.streams import normal, uniform
from hamon.posterior.adapting import counted, nudged
from hamon.target import Tuning

ACCEPTANCE = 0.8
JITTER = 0.5  # the sd of the log of the step, so that no path keeps resonating
TURNING = 0.08  # the share of paths that should turn back
SMALL = 0.35  # a step under this share of the usual one is made up for with more leaps
MAX_LEAPS = 16
DIVERGENCE = 1000  # an error in the Hamiltonian that no stable path makes


def hmc(density: Callable, x: Array, tuning: Tuning, stream: Array) -> tuple[Array, Array, Tuning]:
    """Give x a random momentum p, follow the path that keeps H = ½p² − log π(x), and accept its
    end with probability min(1, exp(−ΔH)).

    ``x`` has a column for each chain. Returns the new x, its energy, and the tuning.
    """
    scale = tuning["scale"]

    def hamiltonian(at: Any, momentum: Array) -> Array:
        return (momentum**2).sum(axis=0) / 2 - at.log_density

    def steepness(at: Any) -> Array:
        return jnp.log1p(((at.gradient * scale) ** 2).mean(axis=0)) / 2

    def leap(i: Array, path: tuple) -> tuple:
        """Half a kick, a drift, and half a kick."""
        position, momentum, here, worst = path
        h = jnp.where(i < n_leaps, step, 0)
        momentum += h * here.gradient / 2
        position += h * momentum
        here = density(position)
        momentum += h * here.gradient / 2
        rise = hamiltonian(here, momentum) - initial
        return position, momentum, here, jnp.where(jnp.isfinite(rise), jnp.fmax(worst, rise), worst)

    noise = normal(stream, 1, 1 + len(x)).astype(x.dtype)
    start, jitter, kick = density(x), noise[0], noise[1:]
    size = jnp.exp(JITTER * jitter - steepness(start))
    step = size * tuning["step"] * scale
    n_leaps = jnp.rint(tuning["leaps"] * (SMALL / size).clip(1, 16))
    initial = hamiltonian(start, kick)
    path = (x, kick, start, jnp.zeros_like(initial))
    y, momentum, end, worst = lax.fori_loop(0, n_leaps.max().astype(int), leap, path)

    # Steps are smaller where the density is steep, as in a funnel's neck. The Hastings factor
    # compares this jitter with the one that would have given the same step from the other end.
    jitter_back = jitter + (steepness(end) - steepness(start)) / JITTER
    gain = initial - hamiltonian(end, momentum)
    log_ratio = gain + (jitter**2 - jitter_back**2) / 2
    accepted = jnp.log(uniform(stream, 0, 1)[0]) < log_ratio  # false for NaN

    # Aim for curvature · scale² = 1, and for paths that seldom turn back or hit a wall.
    walled = end.log_density == -jnp.inf
    turned = ((y - x) / scale * momentum).sum(axis=0) < 0
    tuning = nudged(
        tuning,
        step=jnp.nan_to_num(jnp.exp(jnp.minimum(gain, 0))) - ACCEPTANCE,
        scale=jnp.where(
            jnp.abs(end.gradient - start.gradient) * scale**2 <= jnp.abs(y - x), 0.3, -0.3
        ),
        leaps=(accepted * (TURNING - turned) - walled) / 2,
    )
    tuning["leaps"] = tuning["leaps"].clip(2, MAX_LEAPS)
    # A step that the jitter made long may blow up anywhere, so only the short ones tell.
    blew_up = worst > DIVERGENCE
    nans = jnp.isnan(log_ratio) & ~walled & ~blew_up
    tuning = counted(tuning, divergences=blew_up & (jitter < 0), nans=nans)
    return jnp.where(accepted, y, x), jnp.where(accepted, end.energy, start.energy), tuning
