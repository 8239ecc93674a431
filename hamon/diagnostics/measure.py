"""Every number that the verdict needs about a variable, in one pass over its draws."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hamon.diagnostics import ess, r_hat
from hamon.diagnostics.chains import centre, normal_scores, per_variable, split

MOVING = 50  # changes of value that make a chain with none stand out


class Measures(NamedTuple):
    """One value per variable."""

    mean: NDArray
    sd: NDArray
    ess_mean: NDArray
    spread_error: NDArray
    lean: NDArray  # the third central moment over the second: how far a rare draw lies
    r_hat: NDArray
    ess_bulk: NDArray
    ess_tail: NDArray
    constant: NDArray  # 1 if every draw of every chain is the same
    frozen_chain: NDArray  # a chain that never moves while another moves freely, or −1
    lockstep: NDArray  # Var(mean over chains), relative to its value for independent chains
    tail_index: NDArray  # over ½ if the tails are too heavy for a finite variance
    transient: NDArray  # the draws at the start of a chain that spoil the mean, or 0


def measure(arrays: list[NDArray]) -> Measures:
    """The measures of all the variables in these ``(chains, draws, ...)`` arrays."""
    tables = [per_variable(_measure, array).reshape(len(Measures._fields), -1) for array in arrays]
    return Measures(*np.hstack(tables))


def _measure(batch: NDArray) -> NDArray:
    _, chains, draws = batch.shape
    low, high = (extreme(batch, axis=(1, 2), keepdims=True) for extreme in (np.min, np.max))
    ess_mean = ess.of_mean(batch)
    # Ranking two values only rescales them, so for spins every ESS is the ESS of the mean.
    if ((batch == low) | (batch == high)).all():
        ranked, rank_r_hat, bulk, tail = batch, r_hat.classic(split(batch)), ess_mean, ess_mean
        deviations = centre(ranked)[0]
        tail_index = transient = np.zeros(len(batch))
    else:
        ranked = normal_scores(split(batch))
        rank_r_hat = np.fmax(r_hat.classic(ranked), r_hat.folded(batch))
        bulk, tail = ess.geyer(ranked), ess.of_tails(batch)
        deviations = centre(ranked.reshape(len(batch), chains, -1))[0] if draws > 1 else batch * 0
        tail_index, transient = _tail_index(batch), _transient(batch, bulk)

    moves = (batch[..., 1:] != batch[..., :-1]).sum(axis=2, dtype=np.int32)
    frozen = (moves.min(axis=1) == 0) & (moves.max(axis=1) >= min(MOVING, draws / 2))
    together = deviations.sum(axis=1)
    lockstep = (together**2).sum(axis=1) / np.einsum("vcd,vcd->v", deviations, deviations)
    mean, sd = batch.mean(axis=(1, 2)), ess.standard_error(batch, 1)
    centred = batch.reshape(len(batch), -1) - mean[:, None]
    return np.array(
        Measures(
            mean=mean,
            sd=sd,
            ess_mean=ess_mean,
            spread_error=ess.spread_error(batch),
            lean=np.abs(np.einsum("vd,vd,vd->v", centred, centred, centred) / centred.shape[1])
            / sd**2,
            r_hat=rank_r_hat,
            ess_bulk=bulk,
            ess_tail=tail,
            constant=(low == high).ravel(),
            frozen_chain=np.where(frozen, moves.argmin(axis=1), -1),
            lockstep=lockstep,
            tail_index=tail_index,
            transient=transient,
        )
    )


def _tail_index(batch: NDArray) -> NDArray:
    """Hill's estimate of k in P(distance from the median > t) ∝ t^(−1/k)."""
    ordered = np.sort(batch.reshape(len(batch), -1))
    size = ordered.shape[1]
    n_tail = 1 + int(min(size / 5, 3 * np.sqrt(size)))
    ends = np.hstack([ordered[:, :n_tail], ordered[:, -n_tail:]])
    logs = np.log(np.sort(np.abs(ends - ordered[:, [size // 2]]))[:, -n_tail:])
    return np.nan_to_num((logs - logs[:, :1]).mean(axis=1), posinf=0)


def _transient(batch: NDArray, n_effective: NDArray) -> NDArray:
    """Opening draws that lie beyond all of the second half, if they shift the mean by an error."""
    early, late = np.array_split(batch, 2, axis=2)
    late = late.reshape(len(batch), 1, -1) if late.size else early.reshape(len(batch), 1, -1)
    low, high = late.min(axis=2, keepdims=True), late.max(axis=2, keepdims=True)
    if ((early[..., :1] >= low) & (early[..., :1] <= high)).all():
        return np.zeros(len(batch))
    opening = np.logical_and.accumulate((early < low) | (early > high), axis=2)
    distances = np.abs(early - late.mean(axis=2, keepdims=True))
    shift = distances.sum(axis=(1, 2), where=opening) / batch[0].size
    matters = shift > late.std(axis=(1, 2)) / np.sqrt(n_effective)
    # One or two such draws can be the luck of a heavy tail.
    return (matters & (opening.sum(axis=(1, 2)) > 2)) * opening.sum(axis=2).max(axis=1)


def repeated_chains(arrays: list[NDArray]) -> tuple[int, int] | None:
    """Two chains that move, and whose second halves are the same in every variable."""
    halves = [array[:, array.shape[1] // 2 :] for array in arrays]
    first_with: dict[int, int] = {}
    for chain in range(len(halves[0]) if halves else 0):
        sample = [x[chain].reshape(x.shape[1], -1)[:, :16] for x in halves[:16]]
        moves = sum(int((x[1:] != x[:-1]).sum()) for x in sample)
        if moves < 20:  # so few could coincide
            continue
        other = first_with.setdefault(hash(tuple(x.tobytes() for x in sample)), chain)
        if other != chain and all(np.array_equal(x[chain], x[other]) for x in halves):
            return other, chain
    return None
