"""Print results as Markdown tables, a row at a time."""

import math
import re
from pathlib import Path


def peak_megabytes() -> float:
    """This process's peak memory, on Linux. `ru_maxrss` would count its parent's too."""
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1e3


def heading(title: str, *columns: str) -> None:
    print(f"\n### {title}\n")
    row(*columns)
    row(*["---"] * len(columns))


def row(*cells: object) -> None:
    print("|", " | ".join(map(as_text, cells)), "|", flush=True)


def as_text(cell: object) -> str:
    if not isinstance(cell, float):
        return str(cell)
    return "–" if math.isnan(cell) else f"{cell:,.0f}" if abs(cell) >= 100 else f"{cell:.3g}"


def draw_ratios(ratios: dict[tuple[str, int], float], path: Path) -> None:
    """One row for each model, and one dot for each number of chains."""
    import matplotlib.pyplot as plt

    from hamon import plots

    plots.use_style()
    ax = plots.figure(height=4)
    markers = {1: "o", 4: "s", 12: "^", 32: "D"}
    models = list(dict.fromkeys(name for name, _ in ratios))
    for (name, chains), ratio in ratios.items():
        known = chains in markers
        colour = plots.COLOURS[list(markers).index(chains)] if known else "0.4"
        label = f"{chains} chain{'s' * (chains > 1)}" if known else "other"
        ax.plot(ratio, models.index(name), markers.get(chains, "x"), color=colour, label=label)
    ax.set_yticks(range(len(models)), models)
    ax.set(xlabel="times as fast as the fastest peer", xlim=(0, None), ylim=(len(models), -1))
    ax.grid(axis="y", color="0.92")
    plots.legend(plots.limit_line(ax, 1, vertical=True), columns=5)
    path.parent.mkdir(exist_ok=True)
    with plt.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(path, metadata={"Date": None})
