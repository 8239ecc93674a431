"""R̂: do the chains agree with one another? Near 1 if they do, and larger if not."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from hamon.diagnostics.chains import centre, each_variable, fold, normal_scores, split
from hamon.diagnostics.holders import ByChain
from hamon.engine.inputs import as_count


def gelman_rubin(chains: Any) -> Any:
    """The classic R̂ = √(((n−1)/n · W + B/n) / W) (Gelman and Rubin, 1992).

    W is the mean variance within a chain of n draws, and B/n is the variance of the chain
    means. NaN for one chain or a constant variable; inf for chains constant at different values.

    >>> print(round(gelman_rubin([[0, 1, 2, 3], [1, 2, 3, 4]]), 6))
    1.024695
    """
    return each_variable(classic, chains)


def split_r_hat(chains: Any) -> Any:
    """The classic R̂ of the half-chains, which also sees a trend that all chains share."""
    return each_variable(lambda batch: classic(split(batch)), chains)


def folded_r_hat(chains: Any) -> Any:
    """Split R̂ of the ranked distances from the median, which sees chains of unequal spread."""
    return each_variable(folded, chains)


def rank_r_hat(chains: Any) -> Any:
    """The larger of the rank-normalised split R̂ and the folded one (Vehtari et al., 2021).

    This is the R̂ that ``diagnose`` reports. Ranks keep it meaningful for heavy tails.
    """
    return each_variable(
        lambda batch: np.fmax(classic(normal_scores(split(batch))), folded(batch)), chains
    )


def nested_r_hat(chains: Any, n_groups: int) -> Any:
    """R̂ for many short chains, in ``n_groups`` equal groups (Margossian et al., 2025).

    The chains of a group must be consecutive, and must have started from one point. Then
    √(1 + B/W) nears 1 once they have forgotten it, even with a single draw each. B is the variance
    of the groups' means, and W the mean variance within a group, of its draws and its chains.

    >>> print(round(nested_r_hat([[0], [2], [1], [3]], n_groups=2), 6))
    1.118034
    """
    n_groups = as_count("n_groups", n_groups, 2)

    def statistic(batch: NDArray) -> NDArray:
        variables, n_chains, draws = batch.shape
        if n_chains % n_groups:
            raise ValueError(f"n_groups is {n_groups}, which does not divide {n_chains} chains.")
        deviations, means = centre(batch)
        means = means.reshape(variables, n_groups, -1)
        within = (deviations**2).sum(axis=2).mean(axis=1) / max(1, draws - 1)
        within += means.var(axis=2, ddof=min(1, means.shape[2] - 1)).mean(axis=1)
        return np.sqrt(1 + means.mean(axis=2).var(axis=1, ddof=1) / within)

    return each_variable(statistic, ByChain(chains))


def classic(batch: NDArray) -> NDArray:
    """The classic R̂ of each variable in a batch."""
    variables, chains, draws = batch.shape
    if chains < 2 or draws < 2:
        return np.full(variables, np.nan)
    deviations, means = centre(batch)
    within = np.einsum("vcd,vcd->v", deviations, deviations) / (chains * (draws - 1))
    return from_variances(within, means.var(axis=1, ddof=1), draws)


def folded(batch: NDArray) -> NDArray:
    """The folded R̂ of each variable in a batch."""
    halves = split(batch)
    return classic(normal_scores(fold(halves)) if halves.size else halves)


def of_two_state_means(means: NDArray, draws: int) -> NDArray:
    """The classic R̂ of ±1 variables from their ``(chains, n)`` means: the variance is 1 − mean²."""
    with np.errstate(divide="ignore", invalid="ignore"):
        within = (1 - means**2).mean(axis=0) * draws / (draws - 1)
        return from_variances(within, means.var(axis=0, ddof=1), draws)


def from_variances(within: NDArray, variance_of_means: NDArray, draws: int) -> NDArray:
    """The formula itself."""
    return np.sqrt((draws - 1) / draws + variance_of_means / within)
