"""Do the draws give each scouted mode its due?

Cut the states in two by whether a mode b or some other means a make them likelier. Take a draw x
from a's side, and make y by drawing afresh, from b, just the spins in which the two differ. Then

    log P(b's side) / P(a's side) ≥ ⟨ −βE(y) − log q_b(y) + βE(x) + log q_a(x) ⟩.

The rest of the model cancels, so a large glass cannot hide a small missed part. Where log Z is
known, −log Z can stand in for the two terms in x, and the bound is then on log P(b's side).
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special

from hamon.diagnostics import ByChain, mcse
from hamon.ising.model import Ising
from hamon.ising.scouts import MeanFields
from hamon.target import Miss

N_TESTED = 4
N_TRIALS = 128
PROOF = 0.01  # a smaller missing share only widens the error bars


class Cut(NamedTuple):
    """A mode, and what it is compared with."""

    fields: NDArray
    other_fields: NDArray | None  # None for the run's own means
    direction: NDArray  # q_b > q_a where s · direction > level; 0 where their means hardly differ
    level: float
    expected: float  # the share of the mode's side, as the scouts see it


def weigh(
    model: Ising, beta: float, modes: MeanFields, up: NDArray, max_log_z: float, count: float
) -> Miss | None:
    """The largest share that draws ``up``, ``(chains, draws, n)``, can be shown to lack.

    No more than ``count`` of the draws are independent.
    """
    cuts = _cuts(beta, modes, 2 * up.mean(axis=(0, 1)) - 1, max_log_z)
    if not cuts:
        return None
    directions = np.array([cut.direction for cut in cuts], np.float32).T
    levels = (np.array([cut.level for cut in cuts]) + directions.sum(axis=0)) / 2
    inside = np.array([chain.astype(np.float32) @ directions > levels for chain in up])
    shares = inside.mean(axis=(0, 1))
    surprise = np.array([cut.expected for cut in cuts]) / (shares + 1 / inside[..., 0].size)
    misses = [
        _test(model, beta, cuts[k], up, inside[..., k], max_log_z, count)
        for k in np.argsort(-surprise)[:N_TESTED]
        if surprise[k] > 1.2 and shares[k] < 1
    ]
    return max(filter(None, misses), key=lambda miss: (miss.proved, miss.share), default=None)


def _cuts(beta: float, modes: MeanFields, sampled: NDArray, max_log_z: float) -> list[Cut]:
    """The best mode against each other one, both ways round; and each mode against the draws."""
    count = len(modes.log_z)
    pulls = np.vstack([beta * modes.fields, np.arctanh(sampled.clip(-0.999, 0.999))])
    means, norms = np.tanh(pulls), np.logaddexp(pulls, -pulls)
    log_z = np.append(modes.log_z, max_log_z)
    pairs = [pair for k in range(1, count) for pair in ((0, k), (k, 0))]
    cuts = []
    for b, a in [*pairs, *((b, count) for b in range(count))]:
        expected, differ = special.expit(log_z[b] - log_z[a]), np.abs(means[b] - means[a]) > 0.1
        if expected > 1e-6 and differ.any():
            plane = (pulls[b] - pulls[a]) * differ, (norms[b] - norms[a]) @ differ
            cuts.append(
                Cut(modes.fields[b], modes.fields[a] if a < count else None, *plane, expected)
            )
    return cuts


def _test(
    model: Ising,
    beta: float,
    cut: Cut,
    up: NDArray,
    inside: NDArray,
    max_log_z: float,
    count: float,
) -> Miss | None:
    outside = np.argwhere(~inside)
    x = 2 * up[tuple(outside[np.linspace(0, len(outside) - 1, N_TRIALS).astype(int)].T)] - 1
    redrawn = (cut.direction != 0) | (cut.other_fields is None)
    fresh = np.tanh(beta * cut.fields) > np.random.default_rng(0).uniform(-1, 1, x.shape)
    y = np.where(redrawn, 2 * fresh - 1, x)
    arrived = y @ cut.direction > cut.level
    if arrived.mean() < 0.5:
        return None

    def log_weight(spins: NDArray, energy: NDArray, fields: NDArray) -> NDArray:
        return -beta * energy - special.log_expit(2 * beta * fields * spins) @ redrawn

    x, y = x[arrived], y[arrived]
    old, new = model.energy(x), model.energy(y)
    logs = log_weight(y, new, cut.fields) + np.log(arrived.mean())
    logs -= max_log_z if cut.other_fields is None else log_weight(x, old, cut.other_fields)
    lowest = logs.mean() - 3 * logs.std() / np.sqrt(len(logs))
    share = special.expit(lowest) - inside.mean()
    if share <= 0:
        return None
    by_chain = inside.mean(axis=1)
    spread = np.fmax(by_chain.std() / np.sqrt(max(1, len(inside) - 1)), mcse(ByChain(inside)))
    # Chains that were started in the mode, and are stuck there, say nothing about chance.
    chance = 4 * spread if np.median(by_chain) else 0
    proved = bool(share > chance + max(PROOF, 10 / count))
    shifts = {"energy": (new - old).mean(), "spin": (y - x).mean(axis=0)}
    return Miss(float(share), proved, y[new.argmin()], shifts)


def advice(model: Ising, direction: NDArray) -> str:
    """What to do about a mode that lies in this direction from the draws."""
    hub = np.argmax(np.abs(direction) * (abs(model.couplings).sum(axis=1) + 1e-30))
    return (
        f"Use hamon.solve if the model is narrow enough; or clamp spin {model.labels[int(hub)]!r} each "
        "way, run hamon.nrpt on both, and weigh the two by exp(log Z)."
    )
