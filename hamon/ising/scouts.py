"""Scouts: likely states found without MCMC, each with a lower bound on log Z.

For *any* distribution q, log Z ≥ −β⟨E⟩_q + entropy(q). In a mean-field q the spins are
independent, and spin i has the mean tanh βhᵢ. So a *mode* here is a vector of fields h.
"""

from contextlib import suppress
from functools import lru_cache, partial
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import scipy
from numpy.typing import NDArray
from scipy import sparse

from hamon.ising.model import Ising

MAX_SWEEPS = 20
MAX_MODES = 48
NEGLIGIBLE = 12  # a mode whose bound is this far below the best holds no weight
_searches: WeakKeyDictionary = WeakKeyDictionary()


class MeanFields(NamedTuple):
    """Distinct modes, the best first."""

    fields: NDArray  # (modes, n)
    log_z: NDArray  # (modes,): the bound that each gives
    complete: bool = False  # whether every mode that matters had its hubs flipped


def scout(model: Ising, beta: float, depth: int = 23) -> MeanFields:
    """The modes of a model. The search is the same every time, so it is remembered."""
    if model not in _searches:
        twin = model.replace()  # a search that held the model itself would keep it alive
        _searches[model] = lru_cache(16)(partial(search, twin))
    return _searches[model](beta, depth)


def deep_states(model: Ising, count: int) -> NDArray:
    """Up to ``count`` local minima of the energy: the lowest, then each far from those before."""
    states = np.where(scout(model, 1e4 / field_scale(model), 1).fields < 0, -1, 1).astype(np.int8)
    chosen, distance = [0], (states != states[0]).sum(axis=1)
    while len(chosen) < count and distance.any():
        chosen.append(int(distance.argmax()))
        distance = np.minimum(distance, (states != states[chosen[-1]]).sum(axis=1))
    return states[chosen]


def field_scale(model: Ising) -> float:
    """The typical local field of a random state. Spins start to order near β = 1 / this."""
    squares = model.biases @ model.biases + 2 * model.weights @ model.weights
    return float(np.sqrt(squares / model.n_spins)) or 1.0


def search(model: Ising, beta: float, depth: int) -> MeanFields:
    """Relax from plain starts. Then, in up to ``depth`` + 1 modes, the best first, flip each hub
    and let the rest follow it. A large model gets fewer starts, hubs and modes.
    """
    effort = int(np.clip(2e6 / (model.n_spins + 2 * len(model.edges)), 2, 32))
    couplings = model.couplings.astype(np.float32)
    parts = [(i, model.biases[i, None].astype(np.float32), couplings[i]) for i in model.blocks]

    def relax(means: NDArray, sweeps: int = MAX_SWEEPS, held: NDArray | None = None) -> NDArray:
        """Gibbs sweeps with the noise left out, which can only raise the bound."""
        fields = np.empty_like(means)
        for _ in range(sweeps):
            before = means.copy()
            for block, biases, rows in parts:
                fields[block] = field = biases + rows @ means
                with np.errstate(over="ignore"):
                    new = np.tanh(np.float32(beta) * field)
                means[block] = new if held is None else np.where(held[block], means[block], new)
            if np.abs(means - before).max() < 0.01:
                break
        return fields.T.astype(float)

    starts = np.random.default_rng(0).choice(
        np.array([-1, 1], np.float32), (model.n_spins, 2 * effort)
    )
    starts[:, :3] = [1, -1, 0]
    patterns = _patterns(couplings, max(1, effort // 8))
    found = _distinct(model, beta, relax(np.hstack([starts, patterns, -patterns])), MAX_MODES // 3)

    hubs = np.argsort(-abs(couplings).sum(axis=1), kind="stable")[:effort]

    def with_flips(found: MeanFields, fields: NDArray, at_most: int) -> MeanFields:
        held = np.tile(np.arange(model.n_spins)[:, None] == hubs, len(fields))
        means = np.tanh(beta * fields.T).repeat(len(hubs), axis=1)
        means = np.where(held, np.where(means < 0, 1, -1), means).astype(np.float32)
        relax(means, 3, held)
        return _distinct(model, beta, np.vstack([found.fields, relax(means)]), at_most)

    tried: set[bytes] = set()
    while True:
        untried = [k for k, name in enumerate(_names(beta, found.fields)) if name not in tried]
        count = min(max(1, len(tried)), depth * effort // 32 + 1 - len(tried))
        if not untried[:count]:
            break
        tried.update(_names(beta, found.fields[untried[:count]]))
        found = with_flips(found, found.fields[untried[:count]], MAX_MODES)
    complete = bool((found.log_z[untried] < found.log_z[0] - NEGLIGIBLE).all())
    if len(found.log_z) == MAX_MODES:  # the best mode's own neighbours may have been crowded out
        found = with_flips(found, found.fields[:1], 2 * MAX_MODES)
    return found._replace(complete=complete)


def bound(model: Ising, beta: float, fields: NDArray) -> NDArray:
    """−β⟨E⟩_q + entropy(q) for each row of fields."""
    means = np.tanh(beta * fields)
    energy = model.offset - (means * (model.biases + (model.couplings @ means.T).T / 2)).sum(axis=1)
    entropy = scipy.special.entr((1 + means) / 2) + scipy.special.entr((1 - means) / 2)
    return entropy.sum(axis=1) - beta * energy


def log_weights(model: Ising, beta: float, modes: MeanFields, spins: NDArray) -> NDArray:
    """−βE − log q of each state, for the mode q that suits it best. A perfect q gives log Z."""
    log_q = scipy.special.log_expit(2 * beta * modes.fields[:, None] * spins).sum(axis=2)
    return -beta * model.energy(spins) - log_q.max(axis=0)


def _patterns(couplings: sparse.csr_array, count: int) -> NDArray:
    """The signs of J's top eigenvectors: the ways in which the couplings most want to order."""
    n_spins = couplings.shape[0]
    vectors = np.random.default_rng(0).standard_normal(n_spins, np.float32)
    if couplings.count_nonzero() and n_spins > count + 1:
        with suppress(sparse.linalg.ArpackError):  # then the other starts must do
            unit = couplings / abs(couplings).max()
            vectors = sparse.linalg.eigsh(
                unit, count, which="LA", v0=vectors, tol=0.03, maxiter=10
            )[1]
    return np.sign(vectors).reshape(n_spins, -1)


def _names(beta: float, fields: NDArray) -> list[bytes]:
    """Modes whose means round to the same −1, 0 and 1 count as one."""
    return [row.tobytes() for row in np.rint(np.tanh(beta * fields)).astype(np.int8)]


def _distinct(model: Ising, beta: float, fields: NDArray, at_most: int) -> MeanFields:
    """The best modes, and some that are far from the best, since those are the hardest to reach."""
    fields = fields[list({name: i for i, name in enumerate(_names(beta, fields))}.values())]
    log_z = bound(model, beta, fields)
    order = np.argsort(-log_z, kind="stable")
    means = np.tanh(beta * fields[order])
    distance = np.abs(means - means[0]).sum(axis=1)
    distance[: 3 * at_most // 4] = np.inf
    kept = order[np.sort(np.argsort(-distance, kind="stable")[:at_most])]
    return MeanFields(fields[kept], log_z[kept])
