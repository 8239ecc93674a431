"""Tiny models, one state at a time."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hamon.engine.inputs import as_beta, as_count, as_spins
from hamon.ising.model import Ising

MAX_LISTED = 22
MAX_MATRIX = 13


def all_states(n_spins: int) -> NDArray:
    """Every state, ``(2ⁿ, n)``, counting in binary from all down to all up. At most 22 spins.

    >>> all_states(2).tolist()
    [[-1, -1], [-1, 1], [1, -1], [1, 1]]
    """
    n_spins = _at_most(MAX_LISTED, as_count("n_spins", n_spins), "listing every state")
    bits = np.indices((2,) * n_spins, dtype=np.int8).reshape(n_spins, -1).T
    return (2 * bits - 1).astype(np.int32)


def state_index(spins: ArrayLike) -> NDArray:
    """The row of ``all_states`` that holds each state of ``spins``, shape ``(..., n)``."""
    up = np.atleast_1d(as_spins("spins", spins)) > 0
    n_spins = _at_most(MAX_LISTED, up.shape[-1], "numbering the states")
    return up @ (1 << np.arange(n_spins)[::-1])


def probabilities(model: Ising, beta: float) -> NDArray:
    """The Boltzmann probability of each row of ``all_states``."""
    energies = model.energy(all_states(model.n_spins))
    weights = np.exp(-as_beta(beta) * (energies - energies.min()))
    return weights / weights.sum()


def transition_matrix(model: Ising, beta: float) -> NDArray:
    """P[a, b], the chance that one Gibbs sweep takes state a to state b. At most 13 spins.

    The sweep is the one ``hamon.sample`` makes, through ``model.blocks`` in order.

    >>> model = Ising([0.3, 0.0], [(0, 1)], 1.0)
    >>> p = probabilities(model, 0.5)
    >>> bool(np.allclose(p @ transition_matrix(model, 0.5), p))
    True
    """
    beta = as_beta(beta)
    states = all_states(_at_most(MAX_MATRIX, model.n_spins, "a transition matrix"))
    matrix = np.ones((len(states), len(states)))
    waiting = np.ones(model.n_spins, dtype=bool)
    for spin in np.concatenate(model.blocks):
        # A neighbour shows its old value until its own turn, and its new value after it.
        weights = model.couplings[[spin]].toarray()[0]
        old, new = states @ (weights * waiting), states @ (weights * ~waiting)
        for row, old_part in zip(matrix, old + model.biases[spin]):
            row *= (1 + states[:, spin] * np.tanh(beta * (old_part + new))) / 2
        waiting[spin] = False
    return matrix


def _at_most(limit: int, n_spins: int, what: str) -> int:
    if n_spins > limit:
        raise ValueError(
            f"{n_spins} spins have 2^{n_spins} states, and {what} is limited to {limit} spins. "
            "Use a smaller model, or hamon.solve for averages."
        )
    return n_spins
