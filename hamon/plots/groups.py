"""A two-dimensional lattice whose sites are sorted into groups."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from numpy.typing import ArrayLike

from hamon.ising.graphs import lattice_edges
from hamon.plots.style import COLOURS, figure, legend

LOOKS = (("o", COLOURS[5]), ("s", COLOURS[1]), ("o", "white"), ("D", COLOURS[2]))


def site_groups(
    groups: ArrayLike,
    ax: Axes | None = None,
    *,
    names: Sequence[str] = (),
    clashes: bool = False,
    title: str = "",
) -> Axes:
    """An open lattice with one marker per group, for ``(rows, columns)`` of the numbers 0 to 3.

    ``names`` label the groups in a legend. ``clashes`` thickens every edge within a group.
    """
    grid = np.asarray(groups)
    if grid.ndim != 2 or not np.isin(grid, range(len(LOOKS))).all():
        raise ValueError(f"groups must be (rows, columns) of the numbers 0 to {len(LOOKS) - 1}.")
    ax, flat = ax or figure(height=2.8), grid.ravel()
    points = np.indices(grid.shape).reshape(2, -1)[::-1].T
    edges = lattice_edges(grid.shape, (False, False))
    ax.add_collection(LineCollection(list(points[edges]), color="0.7", linewidth=1, zorder=1))
    for group, (marker, colour) in enumerate(LOOKS[: int(flat.max()) + 1]):
        label = names[group] if names else None
        ax.plot(*points[flat == group].T, marker, mfc=colour, mec="0.25", ms=10, label=label)
    inside = edges[flat[edges[:, 0]] == flat[edges[:, 1]]]
    if clashes and len(inside):
        lines = list(points[inside])
        ax.add_collection(LineCollection(lines, color="black", linewidth=3.5, zorder=1.9))
    ax.set(xlim=(-0.5, grid.shape[1] - 0.5), ylim=(grid.shape[0] - 0.5, -0.5))
    ax.set(aspect="equal", title=title)
    ax.set_axis_off()
    return legend(ax)
