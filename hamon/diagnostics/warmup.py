"""How much of a trace is transient?"""

import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hamon.diagnostics.chains import checked, per_variable
from hamon.diagnostics.report import NotConvergedWarning


def detect_warmup(chains: Any) -> int:
    """The number of draws to drop, by the marginal standard error rule, MSER (White, 1997).

    For each chain and variable, MSER picks the cut d in the first half that minimises
    Var(draws from d on) / (n − d). The largest cut is returned. If a far better cut lies in the
    second half, that is returned, and a ``NotConvergedWarning`` says that the transient is
    unfinished. An answer close to n/2 hints at the same. No rule can see a mode that was never
    visited.

    >>> detect_warmup([9, 7, 5] + [0, 1] * 20)
    3
    """
    cut, unfinished = 0, False
    for array in checked(chains).values():
        own = int(np.max(per_variable(_largest_cut, array)))
        cut, unfinished = max(cut, own), unfinished or own > array.shape[1] // 2
    if unfinished:
        warnings.warn(
            f"The transient is unfinished: it takes at least {cut:,} draws, over half of the run. "
            "Run longer, and look again.",
            NotConvergedWarning,
            stacklevel=2,
        )
    return cut


def _largest_cut(batch: NDArray) -> NDArray:
    n = batch.shape[2]
    cuts = np.arange(max(n // 2, n - max(20, n // 5)) + 1)

    def kept_mean(values: NDArray) -> NDArray:
        return values[..., ::-1].cumsum(axis=2)[..., ::-1][..., cuts] / (n - cuts)

    values = batch - batch[..., -1:]
    mean = kept_mean(values)
    variance = np.maximum(kept_mean(values**2) - mean**2, 0)
    error = variance / (n - cuts)

    # A stretch with few events always has a small variance, so there the part that is cut must
    # also differ by five standard errors, or explain half of the variance.
    explained = (mean - mean[..., :1]) ** 2 / variance[..., :1] * (n - cuts) / cuts
    differs = explained > min(25 / n, 0.5)
    busy = kept_mean(np.diff(values, append=0) != 0) >= np.minimum(50 / (n - cuts), 0.25)
    error[~(differs | busy) & (cuts > 0)] = np.inf
    early = error[..., : n // 2 + 1]
    unfinished = error.min(axis=2) < early.min(axis=2) / 5
    return np.where(unfinished, error.argmin(axis=2), early.argmin(axis=2)).max(axis=1)
