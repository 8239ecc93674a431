"""Pictures of two-dimensional lattices. Values are ``(rows, columns)``, or flat for a square."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import ListedColormap
from numpy.typing import ArrayLike, NDArray

from hamon.engine.inputs import as_numbers, as_spins
from hamon.plots.style import COLOURS, figure

UP, DOWN = "#F6C667", COLOURS[0]  # they differ in lightness as well as in hue


def spins(state: ArrayLike, ax: Axes | None = None, *, title: str = "") -> Axes:
    """One state: up is light gold, and down is dark blue."""
    ax = ax or figure()
    grid = _as_grid(as_spins("state", state))
    ax.imshow(grid, cmap=ListedColormap([DOWN, UP]), vmin=-1, vmax=1, interpolation="nearest")
    return _bare(ax, title)


def site_map(
    values: ArrayLike,
    ax: Axes | None = None,
    *,
    name: str = "value",
    limits: tuple[float, float] | None = None,
    title: str = "",
) -> Axes:
    """One number per site, with a colour bar that diverges from zero if the values do."""
    ax, grid = ax or figure(), _as_grid(as_numbers("values", values)).astype(float)
    largest = np.abs(grid).max()
    low, high = limits or (-largest if grid.min() < 0 else 0, largest)
    colours = "RdBu_r" if low < 0 else "cividis"
    image = ax.imshow(grid, cmap=colours, vmin=low, vmax=high, interpolation="nearest")
    ax.figure.colorbar(image, ax=ax, label=name, shrink=0.85)
    return _bare(ax, title)


def clusters(
    state: ArrayLike, bonds: ArrayLike, ax: Axes | None = None, *, title: str = ""
) -> Axes:
    """A state with its bonds, given as pairs of sites. Bonds that wrap round are left out."""
    ax = spins(state, ax, title=title)
    rows, columns = np.divmod(np.reshape(bonds, (-1, 2)), _as_grid(np.asarray(state)).shape[1])
    segments = np.stack([columns, rows], axis=-1)
    short = np.abs(np.diff(segments, axis=1)).sum(axis=(1, 2)) == 1
    ax.add_collection(LineCollection(list(segments[short]), color="black", capstyle="round"))
    return ax


def _as_grid(values: NDArray) -> NDArray:
    side = math.isqrt(values.size)
    if values.ndim == 1 and side * side == values.size:
        return values.reshape(side, side)
    if values.ndim != 2:
        raise ValueError(f"Shape {values.shape} is not a lattice; reshape to (rows, columns).")
    return values


def _bare(ax: Axes, title: str) -> Axes:
    ax.set(xticks=[], yticks=[], title=title)
    ax.spines[:].set_visible(False)
    return ax
