"""Checking chains, and the transformations that the diagnostics share.

Inside this package a *batch* is a float64 array ``(variables, chains, draws)``. Statistics see
a few variables at a time, so their working memory does not grow with the number of variables.
"""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import numpy as np
import scipy
from numpy.typing import NDArray

from hamon.diagnostics.holders import is_one_array, read
from hamon.diagnostics.selection import entry_names
from hamon.engine.parallel import parallel_map

BATCH_VALUES = 2**17
SWAP_ADVICE = (
    "If the array is (draws, chains, ...), pass array.swapaxes(0, 1); if not, pass "
    "diagnostics.ByChain(array)."
)


def require_finite(name: str, array: NDArray) -> NDArray:
    """Refuse NaN and infinity, with their position."""
    if array.dtype.kind == "f" and not np.isfinite([array.min(), array.max()]).all():
        chain, draw, *variable = index = np.argwhere(~np.isfinite(array))[0].tolist()
        which = f", variable {', '.join(map(str, variable))}" if variable else ""
        raise ValueError(
            f"{name} is {array[tuple(index)]} at chain {chain}, draw {draw}{which}; "
            "find out why the sampler gave it, or leave that variable out."
        )
    return array


def checked(draws: Any) -> dict[str, NDArray]:
    """Every variable that has entries, with finite values and the chains on the first axis."""
    findings = read(draws, "chains")
    arrays = {name: require_finite(name, x) for name, x in findings.variables.items() if x.size}
    if not arrays:
        raise ValueError("chains holds no values; give draws as (chains, draws[, dims]).")
    for name, array in arrays.items():
        if not findings.axes_known and _remembers_along_chains(array):
            raise ValueError(
                f"The axes of {name} look swapped: {len(array):,} chains of {array.shape[1]:,} "
                f"draws, and each chain resembles the next. {SWAP_ADVICE}"
            )
    return arrays


def each(function: Callable[[NDArray], Any], draws: Any) -> Any:
    """``function`` of a lone array; or a dict of it for each variable, if they have names."""
    results = {name: function(array) for name, array in checked(draws).items()}
    return results.popitem()[1] if is_one_array(draws) and len(results) == 1 else results


def each_variable(statistic: Callable[[NDArray], NDArray], draws: Any) -> Any:
    """A statistic of batches, for whatever holds the draws."""
    return each(partial(per_variable, statistic), draws)


def one_array(draws: Any, name: str) -> NDArray:
    """The variable or the entry with this name, or else the only variable."""
    findings = read(draws, "chains")
    arrays = checked(findings)
    for key, array in arrays.items():
        if name == key:
            return array
        if name.startswith(f"{key}[") and name in (
            names := entry_names(key, array.shape[2:], findings.labels)
        ):
            return array.reshape(*array.shape[:2], -1)[..., names.index(name)]
    if len(arrays) > 1:
        raise ValueError(f"chains holds {list(arrays)[:6]}; pick one variable, with name=.")
    return arrays.popitem()[1]


def _remembers_along_chains(array: NDArray) -> bool:
    """Independent chains do not resemble their neighbours in the array, as draws do."""
    if len(array) <= array.shape[1] or array.shape[1] == 1:
        return False
    some = array.reshape(*array.shape[:2], -1)[..., :16].astype(float)
    some -= some.mean(axis=0)
    products = (some[1:] * some[:-1]).sum(axis=1)
    # A few chains may share a start, but noise does not reach six of its own standard errors.
    return bool((products.sum(axis=0) > 6 * np.sqrt((products**2).sum(axis=0))).any())


def per_variable(statistic: Callable[[NDArray], NDArray], chains: NDArray) -> NDArray:
    """Apply a statistic of batches to every variable. Its own axes, if any, come first."""
    n_chains, n_draws, *dims = chains.shape
    flat = chains.reshape(n_chains, n_draws, -1)
    batch_size = max(1, BATCH_VALUES // (n_chains * n_draws))
    # Variables lie side by side in memory, so fetch enough of them to use whole cache lines.
    slab_size = max(batch_size, 32 // flat.itemsize)

    def process(first: int) -> NDArray:
        slab = np.ascontiguousarray(flat[..., first : first + slab_size]).transpose(2, 0, 1)
        batches = (slab[i : i + batch_size] for i in range(0, len(slab), batch_size))
        with np.errstate(divide="ignore", invalid="ignore"):  # 0/0 is how NaN gets reported
            return np.concatenate([statistic(b.astype(float, order="C")) for b in batches], -1)

    result = np.concatenate(parallel_map(process, range(0, flat.shape[2], slab_size)), axis=-1)
    return result.reshape(result.shape[:-1] + tuple(dims))[()]


def split(batch: NDArray) -> NDArray:
    """Treat the halves of each chain as two chains. An odd chain loses its middle draw."""
    variables, chains, draws = batch.shape
    even = np.delete(batch, draws // 2, axis=2) if draws % 2 else batch
    return even.reshape(variables, 2 * chains, draws // 2)


def centre(batch: NDArray) -> tuple[NDArray, NDArray]:
    """Each draw's distance from its chain's mean, and each chain mean's from the first draw.

    Subtracting a draw first makes a constant chain exactly zero, which a rounded mean would not.
    """
    first = batch[..., :1]
    deviations = batch - first
    drift = deviations.mean(axis=2, keepdims=True)
    deviations -= drift
    return deviations, (first - first[:, :1] + drift)[..., 0]


def fold(batch: NDArray) -> NDArray:
    """The distance from the median, which turns a difference in spread into one in location."""
    return np.abs(batch - np.median(batch, axis=(1, 2), keepdims=True))


def normal_scores(batch: NDArray) -> NDArray:
    """Replace each draw by the normal quantile of its rank among all chains. Ties share a rank."""
    if batch.size == 0:
        return batch
    values = batch.reshape(len(batch), -1)
    size = values.shape[1]
    order = (values.argsort(axis=1) + size * np.arange(len(values))[:, None]).ravel()
    ascending = values.ravel()[order]
    is_new = np.append(True, ascending[1:] != ascending[:-1])
    is_new[::size] = True
    starts = np.flatnonzero(is_new)
    lengths = np.diff(starts, append=values.size)
    twice_rank = np.tile(np.arange(0, 2 * size, 2), len(values))[starts] + lengths - 1
    scores = np.empty(values.size)
    scores[order] = np.repeat(_score_table(size)[twice_rank], lengths)
    return scores.reshape(batch.shape)


@lru_cache(maxsize=2)
def _score_table(size: int) -> NDArray:
    """Blom's scores for the ranks 1, 1.5, 2, ..., size."""
    return scipy.special.ndtri((np.arange(2, 2 * size + 1) / 2 - 3 / 8) / (size + 1 / 4))
