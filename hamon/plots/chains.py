"""Pictures of one variable's chains, given in any form that ``diagnose`` takes.

Where that holds several variables, ``name`` picks one, such as ``"energy"`` or ``"theta[2]"``.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray

from hamon import diagnostics
from hamon.diagnostics import ByChain
from hamon.diagnostics.chains import one_array
from hamon.diagnostics.verdict import MAX_R_HAT, MIN_ESS
from hamon.engine.display import with_error
from hamon.plots.style import COLOURS, exact_line, figure, legend, limit_line

MAX_POINTS = 700  # about the width of a figure in pixels


def trace(
    chains: Any,
    ax: Axes | None = None,
    *,
    name: str = "value",
    exact: float | None = None,
    warmup: int = 0,
) -> Axes:
    """Each chain against time, with the first ``warmup`` draws shaded."""
    ax, values = ax or figure(), _one_variable(chains, name)
    time = np.arange(values.shape[1])
    stride = values.shape[1] // MAX_POINTS
    if stride < 3:
        ax.plot(time, values.T, linewidth=0.8, alpha=1.0 if len(values) == 1 else 0.75)
    else:  # each pixel column's range: the same picture, faster, and no spike is lost
        starts = time[::stride]
        low, high = (f.reduceat(values, starts, axis=1) for f in (np.minimum, np.maximum))
        for chain, bounds in enumerate(zip(low, high)):
            colour, alpha = COLOURS[chain % len(COLOURS)], 1.0 if len(values) == 1 else 0.6
            ax.fill_between(starts, *bounds, color=colour, linewidth=0.6, alpha=alpha)
    if warmup:
        ax.axvspan(0, warmup, color="0.88", zorder=0, label="warmup")
    if exact is not None:
        exact_line(ax, exact)
    ax.set(xlabel="draw", ylabel=name)
    ax.margins(x=0.01)
    return legend(ax)


def autocorrelation(
    chains: Any,
    ax: Axes | None = None,
    *,
    max_lag: int = 100,
    label: str | None = None,
    name: str = "",
) -> Axes:
    """ρ against the lag, averaged over chains."""
    ax = ax or figure()
    ax.plot(diagnostics.autocorrelation(ByChain(_one_variable(chains, name)), max_lag), label=label)
    ax.axhline(0, color="0.75", linewidth=0.8, zorder=0)
    ax.set(xlabel="lag", ylabel="autocorrelation ρ")
    return legend(ax)


def rank(chains: Any, ax: Axes | None = None, *, bins: int = 20, name: str = "") -> Axes:
    """One row per chain: where its draws rank among all draws. Chains that agree look flat."""
    ax, values = ax or figure(), _one_variable(chains, name)
    # Shuffle ties, or a discrete variable would fill some bins and leave others empty.
    shuffle = np.random.default_rng(0).permutation(values.size)
    order = shuffle[np.argsort(values.ravel()[shuffle], kind="stable")]
    ranks = (order.argsort().reshape(values.shape) + 0.5) / values.size
    edges = np.linspace(0, 1, bins + 1)
    counts = np.array([np.histogram(row, edges)[0] for row in ranks])
    for chain, heights in enumerate(0.85 * counts / counts.max()):
        colour = COLOURS[chain % len(COLOURS)]
        ax.stairs(chain + heights, edges, baseline=chain, fill=True, color=colour)
    ax.set(xlabel="rank among all draws", ylabel="chain", xlim=(0, 1))
    ax.set_yticks(range(0, len(values), 1 + len(values) // 7))
    return ax


def running_r_hat(
    chains: Any, ax: Axes | None = None, *, label: str | None = None, name: str = ""
) -> Axes:
    """R̂ of the first n draws against n. The dotted line is the limit of 1.01."""
    ax = _running(diagnostics.rank_r_hat, _one_variable(chains, name), ax, label)
    ax.set_ylabel("R̂")
    return legend(limit_line(ax, MAX_R_HAT))


def running_ess(
    chains: Any, ax: Axes | None = None, *, label: str | None = None, name: str = ""
) -> Axes:
    """Bulk ESS of the first n draws against n, which should rise in a straight line past 400."""
    ax = _running(diagnostics.bulk_ess, _one_variable(chains, name), ax, label)
    ax.set_ylabel("bulk ESS")
    return legend(limit_line(ax, MIN_ESS))


def dashboard(run: Any, variable: str | None = None, *, exact: float | None = None) -> NDArray:
    """Trace, ranks, autocorrelation and running R̂ of one variable, under the verdict on all.

    The default is the magnetization, or else the first variable.
    """
    report = diagnostics.diagnose(run)
    variable = variable or ("magnetization" if "magnetization" in report.names else report.names[0])
    values, axes = ByChain(_one_variable(run, variable)), figure(2, 2)
    trace(values, axes[0, 0], name=variable, exact=exact)
    rank(values, axes[0, 1])
    autocorrelation(values, axes[1, 0], max_lag=min(200, values.draws.shape[1] // 2))
    running_r_hat(values, axes[1, 1])
    row = report[variable]
    axes[0, 0].set_title("Converged" if report.converged else "Not converged", fontweight="bold")
    axes[0, 1].set_title(f"{with_error(row.mean, row.mcse)}, ESS {row.ess_bulk:,.0f}")
    return axes


def _running(statistic: Callable, values: NDArray, ax: Axes | None, label: str | None) -> Axes:
    ax = ax or figure()
    lengths = np.linspace(0, values.shape[1], 13).astype(int)[1:].clip(min=1)
    ax.plot(lengths, [statistic(ByChain(values[:, :n])) for n in lengths], ".-", label=label)
    ax.set_xlabel("draws per chain")
    return ax


def _one_variable(chains: Any, name: str) -> NDArray:
    values = one_array(chains, name)
    if values.ndim != 2:
        raise ValueError(f"chains has shape {values.shape}; pick one variable: chains[..., i].")
    return values.astype(float)
