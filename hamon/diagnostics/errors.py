"""Error bars for more than means: functions of means, and quantiles."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import scipy
from numpy.typing import ArrayLike, NDArray

from hamon.diagnostics import ess
from hamon.diagnostics.chains import checked, each, per_variable
from hamon.engine.inputs import as_floats

BLOCK_TIMES = 20  # a block this many τ long leaves out about 1% of the error
MAX_BLOCKS = 256


class Estimate(NamedTuple):
    """Values and their Monte Carlo standard errors."""

    value: NDArray
    error: NDArray


def jackknife(f: Callable, *chains: Any) -> Estimate:
    """``f`` of the means of some variables, with the error from leaving out one block at a time.

    Blocks are 20 times as long as the slowest variable's τ, or whole chains if those are shorter.
    The larger error of that and of leaving out one chain at a time is returned. It is NaN if no
    variable ever changed.

    Args:
        f: takes one mean for each variable, and returns a number or an array.
        chains: the variables, from the same ``(chains, draws)``. Named ones count in their order.

    >>> x = np.random.default_rng(0).normal(size=(4, 5000))
    >>> binder = jackknife(lambda m2, m4: 1 - m4 / (3 * m2**2), x**2, x**4)
    >>> bool(abs(binder.value) < 3 * binder.error < 0.05)
    True
    """
    arrays = [array for draws in chains for array in checked(draws).values()]
    if len({array.shape[:2] for array in arrays}) != 1:
        raise ValueError(
            f"chains has shapes {[array.shape for array in arrays]}; give f, then one or more "
            "variables that start with the same (chains, draws)."
        )
    n_chains, n_draws = arrays[0].shape[:2]
    sizes = np.concatenate([np.ravel(per_variable(ess.of_mean, array)) for array in arrays])
    per_chain = np.nanmin(sizes, initial=np.inf) / n_chains / BLOCK_TIMES
    per_chain = int(max(1, min(per_chain, MAX_BLOCKS / n_chains, n_draws / BLOCK_TIMES)))
    if n_chains * per_chain < 2:
        raise ValueError("chains is one chain, too short for two blocks; run more, or longer.")

    def error(per_chain: int) -> NDArray:
        starts = n_draws * np.arange(per_chain) // per_chain
        left = n_chains * n_draws - np.tile(np.diff(starts, append=n_draws), n_chains)
        sums = [np.concatenate(np.add.reduceat(x, starts, axis=1, dtype=float)) for x in arrays]
        without = [((x.sum(axis=0) - x).T / left).T for x in sums]
        values = np.array([f(*means) for means in zip(*without)], float)
        return np.sqrt(len(values) - 1) * values.std(axis=0)

    value = np.asarray(f(*(array.mean(axis=(0, 1), dtype=float) for array in arrays)), float)[()]
    errors = np.maximum(error(per_chain), error(1) if n_chains > 1 else 0)
    changed = any((array != array[0, 0]).any() for array in arrays)
    return Estimate(value, errors if changed else errors * np.nan)


def quantile(chains: Any, q: ArrayLike) -> Any:
    """The ``q`` quantile of all draws, or several, as an ``Estimate`` (Vehtari et al., 2021).

    The share of draws below the quantile is known to one standard error from its own ESS. The
    error is half the distance between the quantiles at those two shares. For draws with few
    distinct values it can be 0, and the error of P(x ≤ value) says more.

    >>> median = quantile(np.random.default_rng(0).standard_cauchy((4, 1000)), 0.5)
    >>> bool(abs(median.value) < 3 * median.error < 0.1)
    True
    """
    levels = as_floats("q", q)
    if levels.ndim > 1 or not levels.size or ((levels <= 0) | (levels >= 1)).any():
        raise ValueError(f"q is {levels}; give a number between 0 and 1, or a list of them.")

    def statistic(batch: NDArray) -> NDArray:
        ordered = np.sort(batch.reshape(len(batch), -1))
        size, results = ordered.shape[1], []
        for level in levels.ravel():
            value = np.quantile(ordered, level, axis=1)
            count = ess.of_mean((batch <= value[:, None, None]).astype(float))[:, None]
            shape = count * level + 1, count * (1 - level) + 1
            ranks = size * scipy.special.betaincinv(*shape, scipy.special.ndtr([-1, 1])) - 1
            ranks = np.column_stack([np.floor(ranks[:, 0]), np.ceil(ranks[:, 1])])
            ends = np.take_along_axis(
                ordered, np.nan_to_num(ranks).clip(0, size - 1).astype(int), 1
            )
            results.append([value, np.where(count[:, 0] > 0, np.ptp(ends, axis=1) / 2, np.nan)])
        return np.swapaxes(results, 0, 1).reshape(2, *levels.shape, -1)

    return each(lambda array: Estimate(*per_variable(statistic, array)), chains)
