"""Diagnostics of two-state draws that look only at each variable's P(up)."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy
from numpy.typing import NDArray

from hamon.diagnostics import r_hat
from hamon.diagnostics.holders import CHAIN_COLUMNS, DRAW_COLUMNS, ByChain, is_one_array, read
from hamon.engine.display import Result, Table
from hamon.engine.inputs import as_count, as_spins

LIMITS = {"CONVERGED": (0.01, 0.8), "BORDERLINE": (0.03, 0.64)}  # last drift, rank stability
FROZEN_BITS = 0.5
MAX_R_HAT = 1.05


@dataclass(frozen=True, eq=False, repr=False)
class SampleConvergence(Result):
    """Whether the marginals have stopped moving.

    Attributes:
        status: ``"CONVERGED"``, ``"BORDERLINE"`` or ``"NEED_MORE"``.
        drifts: the mean absolute change of P(up) from 25 to 50, 50 to 75 and 75 to 100% of draws.
        rank_stability: the Jaccard index of the k largest marginals in the two halves.
        reason: why the status is what it is.
    """

    status: str
    drifts: NDArray
    rank_stability: float
    reason: str

    def _table(self) -> Table:
        rows = [
            ("drifts", ", ".join(f"{drift:.4f}" for drift in self.drifts)),
            ("rank stability", f"{self.rank_stability:.2f}"),
        ]
        return Table(self.status, rows, [self.reason])


def marginal_entropy(samples: Any) -> float:
    """The mean over variables of the binary entropy of P(up), in bits, from 0 to 1.

    ``samples`` is ``(draws, variables)`` or ``(chains, draws, variables)``, as ±1, 0/1 or bool;
    or a run, or named variables as ``diagnose`` takes them.

    >>> marginal_entropy([[1, 1], [-1, 1]])
    0.5
    """
    return _entropy(_as_up(samples).mean(axis=(0, 1)))


def sample_convergence(samples: Any, target_k: int = 15) -> SampleConvergence:
    """Have the marginals settled, and are the ``target_k`` largest the same in both halves?

    ``"CONVERGED"`` needs a last drift of at most 0.01 and a rank stability of at least 0.8;
    ``"BORDERLINE"`` needs 0.03 and 0.64. These are necessary, not sufficient. One chain
    ``(draws, variables)`` with under half a bit of marginal entropy cannot show that it is not
    trapped, and gets ``"NEED_MORE"``. Several chains ``(chains, draws, variables)`` must
    instead agree, with R̂ < 1.05 for every variable.
    """
    up, target_k = _as_up(samples), as_count("target_k", target_k)
    n_chains, n_draws, _ = up.shape
    if n_draws < 4:
        raise ValueError(f"samples has {n_draws} draws; comparing quarters needs at least 4.")
    ends = n_draws * np.arange(5) // 4
    quarters = np.array([up[:, a:b].sum(axis=1) for a, b in zip(ends, ends[1:])])  # noqa: RUF007
    counts = quarters.sum(axis=1).cumsum(axis=0)
    marginals = counts / (n_chains * ends[1:, None])
    drifts = np.abs(np.diff(marginals, axis=0)).mean(axis=1)
    first, second = (
        set(np.argsort(-half, kind="stable")[:target_k].tolist())
        for half in (counts[1], counts[3] - counts[1])
    )
    stability = len(first & second) / len(first | second)

    passed = [s for s, (drift, rank) in LIMITS.items() if drifts[-1] <= drift and stability >= rank]
    status = passed[0] if passed else "NEED_MORE"
    reason = (
        f"The last drift is {drifts[-1]:.4f} (at most 0.01 passes) and the rank stability is "
        f"{stability:.2f} (at least 0.8 passes)."
    )
    if drifts[-1] <= 0.01 and stability < 0.8:
        reason += " Where marginals are close together, their ranking is noise even in a good run."
    if n_chains == 1 and (bits := _entropy(marginals[-1])) < FROZEN_BITS:
        status = "NEED_MORE"
        reason = (
            f"The chain is nearly frozen ({bits:.2f} bits per variable), so it cannot show that "
            "it is not trapped. Pass several chains from different starts."
        )
    if n_chains > 1:
        disagreement = r_hat.of_two_state_means(2 * quarters.sum(axis=0) / n_draws - 1, n_draws)
        if (disagreement >= MAX_R_HAT).any():
            worst = np.nanargmax(disagreement)
            status = "NEED_MORE"
            reason = (
                f"The chains disagree about variable {worst} (R-hat = {disagreement[worst]:.2f}). "
                "Run longer, or temper."
            )
    return SampleConvergence(status, drifts, stability, reason)


def _as_up(samples: Any) -> NDArray:
    columns = set(getattr(samples, "columns", ()))
    plain_table = columns and not columns & {*CHAIN_COLUMNS, *DRAW_COLUMNS}
    if hasattr(samples, "findings"):
        samples = samples.draws
    elif hasattr(samples, "dims") or not (is_one_array(samples) or plain_table):
        arrays = read(samples).variables.values()
        samples = np.concatenate([x.reshape(*x.shape[:2], -1) for x in arrays], axis=2)
    spins = as_spins("samples", samples.draws if isinstance(samples, ByChain) else samples)
    if spins.ndim not in (2, 3) or spins.size == 0:
        raise ValueError(f"samples has shape {spins.shape}; give ([chains,] draws, variables).")
    return spins.reshape(-1, *spins.shape[-2:]) > 0


def _entropy(p: NDArray) -> float:
    return float(min(1.0, np.mean(scipy.special.entr(p) + scipy.special.entr(1 - p)) / np.log(2)))
