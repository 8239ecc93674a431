"""Do the draws give each scouted mode its due?

Cut the states in two by whether a mode b or some other means a make them likelier. Take a draw x
from a's side, and make y by drawing afresh, from b, just the spins in which the two differ. Then

    log P(b's side) / P(a's side) ≥ ⟨ −βE(y) − log q_b(y) + βE(x) + log q_a(x) ⟩.

The rest of the model cancels, so a large glass cannot hide a small missed part. Where log Z is
known, −log Z can stand in for the two terms in x, and the bound is then on log P(b's side).
"""

from typing import NamedTuple

import numpy as np
import scipy
from numpy.typing import NDArray

from hamon.ising.model import Ising
from hamon.ising.scouts import MeanFields
from hamon.target import Miss, missing_share

N_TESTED = 3
N_TRIALS = 128


class Cut(NamedTuple):
    """A mode, and what it is compared with."""

    fields: NDArray
    other_fields: NDArray | None  # None for the run's own means
    direction: NDArray  # q_b > q_a where s · direction > level; 0 where their means hardly differ
    level: float
    expected: float  # the share of the mode's side, as the scouts see it


def weigh(
    model: Ising, beta: float, modes: MeanFields, up: NDArray, max_log_z: float, max_ess: float
) -> Miss | None:
    """The largest share that draws ``up``, ``(chains, draws, n)``, can be shown to lack.

    No more than ``max_ess`` of the draws are independent.
    """
    cuts = _cuts(beta, modes, 2 * up.mean(axis=(0, 1)) - 1, max_log_z)
    if not cuts:
        return None
    directions = np.array([cut.direction for cut in cuts], np.float32).T
    levels = (np.array([cut.level for cut in cuts]) + directions.sum(axis=0)) / 2
    inside = np.array([chain.astype(np.float32) @ directions > levels for chain in up])
    shares = inside.mean(axis=(0, 1))
    # A quick look at every cut that may be short, and then a careful one at the likeliest few.
    short = [k for k, cut in enumerate(cuts) if cut.expected > 1.2 * shares[k]]
    guesses = {
        k: scipy.special.expit(
            _trials(model, beta, cuts[k], up, inside[..., k], max_log_z, 4)[0].mean()
        )
        - shares[k]
        for k in short
    }
    misses = []
    for k in sorted(guesses, key=lambda k: -guesses[k])[:N_TESTED]:
        logs, x, y = _trials(model, beta, cuts[k], up, inside[..., k], max_log_z, N_TRIALS)
        lowest = logs.mean() - 3 * logs.std() / np.sqrt(len(logs))
        share, proved = missing_share(scipy.special.expit(lowest), inside[..., k], max_ess)
        if share > 0:
            energies = model.energy(y)
            shifts = {"energy": (energies - model.energy(x)).mean(), "spin": (y - x).mean(axis=0)}
            misses.append(Miss(share, proved, y[energies.argmin()], shifts))
    return max(misses, key=lambda miss: (miss.proved, miss.share), default=None)


def _cuts(beta: float, modes: MeanFields, sampled: NDArray, max_log_z: float) -> list[Cut]:
    """The best mode against each other one, both ways round; and each mode against the draws."""
    count = len(modes.log_z)
    pulls = np.vstack([beta * modes.fields, np.arctanh(sampled.clip(-0.999, 0.999))])
    means, norms = np.tanh(pulls), np.logaddexp(pulls, -pulls)
    log_z = np.append(modes.log_z, max_log_z)
    pairs = [pair for k in range(1, count) for pair in ((0, k), (k, 0))]
    cuts = []
    for b, a in [*pairs, *((b, count) for b in range(count))]:
        expected, differ = (
            scipy.special.expit(log_z[b] - log_z[a]),
            np.abs(means[b] - means[a]) > 0.1,
        )
        if expected > 1e-6 and differ.any():
            plane = (pulls[b] - pulls[a]) * differ, (norms[b] - norms[a]) @ differ
            cuts.append(
                Cut(modes.fields[b], modes.fields[a] if a < count else None, *plane, expected)
            )
    return cuts


def _trials(
    model: Ising, beta: float, cut: Cut, up: NDArray, inside: NDArray, max_log_z: float, n: int
) -> tuple[NDArray, NDArray, NDArray]:
    """Up to n terms of the bound, with their x and y."""
    outside = np.flatnonzero(~inside)
    chosen = outside[np.linspace(0, len(outside) - 1, n).astype(int)]
    x = 2 * up[np.unravel_index(chosen, inside.shape)] - 1
    redrawn = (cut.direction != 0) | (cut.other_fields is None)
    fresh = np.tanh(beta * cut.fields) > np.random.default_rng(0).uniform(-1, 1, x.shape)
    y = np.where(redrawn, 2 * fresh - 1, x)
    arrived = y @ cut.direction > cut.level
    if arrived.mean() < 0.5:
        return np.array([-1e30]), x, y

    def log_weight(spins: NDArray, fields: NDArray) -> NDArray:
        return (
            -beta * model.energy(spins)
            - scipy.special.log_expit(2 * beta * fields * spins) @ redrawn
        )

    x, y = x[arrived], y[arrived]
    old = max_log_z if cut.other_fields is None else log_weight(x, cut.other_fields)
    return log_weight(y, cut.fields) - old + np.log(arrived.mean()), x, y


def advice(model: Ising, direction: NDArray) -> str:
    """What to do about a mode that lies in this direction from the draws."""
    hub = int(np.argmax(np.abs(direction) * (abs(model.couplings).sum(axis=1) + 1e-30)))
    return (
        f"Use hamon.solve if the model is narrow enough; or clamp spin {model.labels[hub]!r} each "
        "way, run hamon.nrpt on both, and weigh the two by exp(log Z)."
    )
