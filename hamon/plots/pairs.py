"""Several variables against one another."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hamon.diagnostics.chains import one_array
from hamon.diagnostics.holders import read
from hamon.diagnostics.selection import entry_names
from hamon.plots.style import COLOURS, WIDTH, figure

MAX_VARIABLES = 8
MAX_POINTS = 3000


def pairs(draws: Any, names: Sequence[str] | None = None) -> NDArray:
    """Each pair of variables as a cloud of points, coloured by chain, under each one's histogram.

    ``names`` are entries such as ``["mu", "theta[0]"]``, at most eight. Default: the first four.
    """
    findings = read(draws)
    every = [
        x
        for key, array in findings.variables.items()
        for x in entry_names(key, array.shape[2:], findings.labels)
    ]
    names = every[:4] if names is None else [names] if isinstance(names, str) else list(names)
    if not 1 <= len(names) <= MAX_VARIABLES or set(names) - set(every):
        raise ValueError(
            f"names is {names}; give 1 to {MAX_VARIABLES} entries, such as {every[:4]}."
        )
    values = [one_array(findings, name).astype(float) for name in names]
    axes = figure(len(names), len(names), height=0.9 * WIDTH, sharex="col", squeeze=False)
    # In a random order, so that no chain is painted over the others.
    shown = np.random.default_rng(0).permutation(values[0].size)[:MAX_POINTS]
    colours = np.take(COLOURS, shown // values[0].shape[1], mode="wrap")
    for (row, column), ax in np.ndenumerate(axes):
        if column > row:
            ax.set_visible(False)
        elif column == row:
            ax.hist(values[row].ravel(), 40, color="0.6", histtype="stepfilled")
            ax.set_yticks([])
        else:
            ax.scatter(
                values[column].flat[shown], values[row].flat[shown], 3, colours, alpha=0.5, lw=0
            )
            ax.tick_params(labelleft=column == 0)
        ax.set_xlabel(names[column] * (row == len(names) - 1), parse_math=False)
        ax.set_ylabel(names[row] * (column == 0 and row > 0), parse_math=False)
    return axes
