"""Which variables are judged, and the name of each of their entries."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Names = str | Iterable[str] | None


def entry_names(name: str, shape: tuple[int, ...], labels: Mapping[str, Sequence]) -> list[str]:
    """``["w[0, 0]", "w[0, 1]", ...]`` for one draw of this shape."""
    indices = (", ".join(map(str, index)) for index in np.ndindex(shape))
    return [f"{name}[{label}]" for label in labels.get(name, indices)] if shape else [name]


def select(
    entries: Mapping[str, list[str]], only: Names, ignore: Names
) -> tuple[dict[str, NDArray], list[str]]:
    """For each variable a mask of the entries to judge, and the names of what is left out."""

    def matching(argument: str, given: Names) -> dict[str, NDArray]:
        wanted = {given} if isinstance(given, str) else set(() if given is None else given)
        masks, found = {}, set()
        for name, own in entries.items():
            # "layer" also means "layer.w", and "w[1,2]" means "w[1, 2]".
            whole = {x for x in wanted if name == x or name.startswith((f"{x}.", f"{x}["))}
            tight = {str(x).replace(", ", ","): x for x in wanted - whole}
            hits = [tight.get(entry.replace(", ", ",")) for entry in own] if tight else []
            masks[name] = np.array([x is not None for x in hits] or [False] * len(own), bool)
            masks[name] |= bool(whole)
            found |= whole | set(hits)
        if unknown := sorted(wanted - found, key=str):
            raise ValueError(f"{argument} names {unknown}; the variables are {list(entries)[:8]}.")
        return masks

    chosen, dropped = matching("only", only), matching("ignore", ignore)
    masks = {name: (chosen[name] | (only is None)) & ~dropped[name] for name in entries}
    left_out = []
    for name, mask in masks.items():
        some = [entries[name][index] for index in np.flatnonzero(~mask)]
        left_out += some if mask.any() or not some else [name]
    return masks, left_out


def subject(names: Sequence[str], failed: NDArray, badness: Any = 0) -> tuple[str, int]:
    """The worst variable that failed, with a count of the others; and its index."""
    worst = int(np.where(failed, badness, -np.inf).argmax())
    others = int(failed.sum()) - 1
    return names[worst] + (f" (and {others:,} more)" if others else ""), worst
