"""How a move tunes itself: only in warmup, because a move that keeps changing need not keep π."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from numpy.typing import NDArray

from hamon.target import Tuning


def first_tuning(spread: NDArray, n_chains: int) -> Tuning:
    """Steps that suit the prior, whose coordinates have this ``spread``."""
    ones, zeros = np.ones(n_chains, spread.dtype), np.zeros(n_chains, np.int32)
    scale = np.outer(ones, spread)
    sizes = {"step": ones / 2, "scale": scale, "widest": scale, "leaps": 3 * ones}
    return sizes | {"warmup": zeros, "length": zeros + 1, "divergences": zeros, "nans": zeros}


def nudged(tuning: Tuning, **pushes: Any) -> Tuning:
    """Multiply each setting by exp(rate · push), at a rate that falls to 0 as the warmup ends."""
    rate = (1.5 * (tuning["warmup"] / tuning["length"]) ** 2).astype(tuning["step"].dtype)
    new = {
        name: tuning[name] * jnp.exp(rate * push).astype(rate.dtype)
        for name, push in pushes.items()
    }
    # On a flat density nothing else would stop them growing.
    new["scale"], new["step"] = (
        jnp.minimum(new["scale"], tuning["widest"]),
        new["step"].clip(1e-12, 1e6),
    )
    return tuning | new


def counted(tuning: Tuning, **events: Any) -> Tuning:
    """Count what has gone wrong since the warmup ended."""
    over = tuning["warmup"] == 0
    return tuning | {name: over * (tuning[name] + event) for name, event in events.items()}
