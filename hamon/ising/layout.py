"""Arrange a model in memory so that a block of spins is updated in one vector operation.

The samplers keep spins in a float32 array ``(slots, chains)``, sorted by block. Updating a block
then writes one slice, and reading a neighbour loads one row. Nothing here changes the
distribution: it decides only which slot holds each spin, and how neighbours are looked up.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any
from weakref import WeakKeyDictionary

import jax
import numpy as np
from numpy.typing import NDArray

from hamon.engine.xla import static, take
from hamon.ising import graphs
from hamon.ising.model import Ising

MAX_UNROLLED = 16  # with more tiles than this, similar ones share a loop to keep compiling short
TILE_COST = 1024  # starting one more tile takes about as long as reading this many neighbours
_layouts: WeakKeyDictionary = WeakKeyDictionary()


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Stage:
    """A run of equal tiles in consecutive slots. A tile is a set of mutually uncoupled spins.

    ``weights`` has shape ``(tiles, reads, width)``, with zeros as padding. Read r of the spin
    in slot i fetches a slot that depends on the ``kind``:

    - ``"shifts"``, for lattices: slot ``i + where[r]``;
    - ``"window"``, for dense graphs: slot ``where[0] + r``;
    - ``"table"``, for all others: slot ``neighbours[tile, r, position of i]``.
    """

    weights: Any
    biases: Any  # (tiles, width)
    neighbours: Any
    start: int = static()
    kind: str = static()
    where: tuple[int, ...] = static()

    def first_slot(self, tile: Any) -> Any:
        """Where a tile begins."""
        return self.start + tile * self.biases.shape[1]


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Layout:
    """A model as the moves see it."""

    stages: tuple[Stage, ...]
    slot: Any  # (n,): the slot of each spin
    spin: Any  # (slots,): the spin in each slot, or −1 for padding, which nothing depends on
    biases: Any  # (slots,)
    edges: Any  # (2, m), as slots
    weights: Any  # (m,)
    clamped: Any  # (slots,): true for a spin that is in no block; None if there is none
    last_block: int = static()  # with two blocks, the slot where the second starts; else 0

    def filled(self, biases: Any, weights: Any) -> "Layout":
        """Replace the indices that ``arrange`` left by their values, which may be traced."""

        def lookup(values: Any, index: NDArray) -> Any:
            xp = values.__array_namespace__()
            return xp.concatenate([values, xp.zeros(1, values.dtype)]).astype(np.float32)[index]

        stages = tuple(
            replace(s, weights=lookup(weights, s.weights), biases=lookup(biases, s.biases))
            for s in self.stages
        )
        biases, weights = lookup(biases, self.biases), lookup(weights, self.weights)
        return jax.device_put(replace(self, stages=stages, biases=biases, weights=weights))

    @property
    def free(self) -> Any:
        """Whether each slot holds a spin that can change."""
        return self.spin >= 0 if self.clamped is None else (self.spin >= 0) & ~self.clamped

    @property
    def lone_cost(self) -> float:
        """How much slower one chain is by itself. A lattice's rows fill the vector registers."""
        if all(stage.kind == "shifts" for stage in self.stages):
            return 1 if len(self.slot) >= 2048 else 2
        return 3.5

    def pack(self, spins: NDArray) -> NDArray:
        """``(chains, n)`` spins as ``(slots, chains)``."""
        return np.ascontiguousarray(spins.T).take(np.asarray(self.spin), axis=0).astype(np.float32)

    def unpack(self, spins: Any) -> NDArray:
        """The inverse of ``pack``."""
        return np.asarray(spins).astype(np.int8).take(np.asarray(self.slot), axis=0).T

    def in_model_order(self, draws: Any) -> Any:
        """``(draws, slots, ...)`` as ``(draws, n, ...)``, in compiled code."""
        return jax.vmap(take, (0, None))(draws, self.slot)


def arrange(edges: NDArray, n_spins: int, blocks: Sequence[NDArray]) -> Layout:
    """Lay out a graph whose ``blocks`` are updated in turn; a spin in no block never changes.

    In place of each bias and weight stands its index, or −1 for padding: see ``filled``.
    """
    degree = np.bincount(edges.ravel(), minlength=n_spins)
    pieces = [list(_split_by_degree(block, degree)) for block in blocks if len(block)]
    runs = _group([tile for tiles in pieces for tile in tiles], degree)
    grids = [_pad(run) for run in runs]
    unblocked = np.setdiff1d(np.arange(n_spins), np.concatenate([[], *blocks]), assume_unique=True)
    spin = np.concatenate([*(grid.ravel() for grid in grids), unblocked])
    slot = np.empty(n_spins, dtype=np.int32)
    slot[spin[spin >= 0]] = np.flatnonzero(spin >= 0)

    edge_numbers = graphs.adjacency(slot[edges], len(spin), np.arange(len(edges), dtype=np.int32))
    starts = np.cumsum([0, *(grid.size for grid in grids)]).tolist()
    stages = [
        _stage(grid, start, edge_numbers[start : start + grid.size])
        for grid, start in zip(grids, starts)
    ]

    # A shifted slice may hang over either end of the array, so leave margins for it.
    reach = [
        (s.start + shift, s.start + shift + s.biases.size)
        for s in stages
        if s.kind == "shifts"
        for shift in s.where
    ]
    before = -min([0, *(low for low, _ in reach)])
    after = max([len(spin), *(high for _, high in reach)]) - len(spin)
    spin = np.pad(spin, (before, after), constant_values=-1).astype(np.int32)
    two_blocks = len(pieces) == 2 and all(len(run) == 1 for run in runs)
    return Layout(
        stages=tuple(_moved(stage, before) for stage in stages),
        slot=slot + before,
        spin=spin,
        biases=spin,
        edges=slot[edges.T] + before,
        weights=np.arange(len(edges)),
        clamped=np.isin(spin, unblocked) if len(unblocked) else None,
        last_block=before + len(blocks[0]) if two_blocks else 0,
    )


def layout_of(model: Ising, clamped: NDArray | None = None) -> Layout:
    """The model arranged for the moves. A graph's last few sets of clamps are remembered."""
    clamped = np.zeros(model.n_spins, bool) if clamped is None else clamped

    def remembered(owner: Any, make: Any) -> Layout:
        known, name = _layouts.setdefault(owner, {}), clamped.tobytes()
        if name not in known:
            if len(known) == 4:
                del known[next(iter(known))]
            known[name] = make()
        return known[name]

    def arranged() -> Layout:
        return arrange(model.edges, model.n_spins, [b[~clamped[b]] for b in model.blocks])

    def filled() -> Layout:
        # What the clamped spins add among themselves is in the offset, and not in float32.
        biases = np.where(clamped, 0, model.biases)
        weights = np.where(clamped[model.edges].all(axis=1), 0, model.weights)
        return remembered(model.graph, arranged).filled(biases, weights)

    return remembered(model, filled)


def _split_by_degree(block: NDArray, degree: NDArray) -> Iterator[NDArray]:
    """Cut a block wherever that saves much padding, so that leaves do not pay for a hub."""
    descending = np.sort(degree[block])[::-1]
    saved = (descending[0] - descending) * np.arange(len(block), 0, -1)
    if saved.max() <= TILE_COST + degree.sum() / 32:
        yield block
        return
    low = degree[block] <= descending[saved.argmax()]
    yield from _split_by_degree(block[~low], degree)
    yield from _split_by_degree(block[low], degree)


def _group(tiles: list[NDArray], degree: NDArray) -> list[list[NDArray]]:
    """Gather consecutive tiles into runs, as long as padding at most doubles their work."""
    if len(tiles) <= MAX_UNROLLED:
        return [[tile] for tile in tiles]
    runs: list[list[NDArray]] = []
    width = reads = work = 0
    for tile in tiles:
        own_reads = degree[tile].max() + 1
        own_work = len(tile) * own_reads + TILE_COST / 8
        width, reads, work = max(width, len(tile)), max(reads, own_reads), work + own_work
        if runs and (len(runs[-1]) + 1) * width * reads <= 2 * work:
            runs[-1].append(tile)
        else:
            runs.append([tile])
            width, reads, work = len(tile), own_reads, own_work
    return runs


def _pad(run: list[NDArray]) -> NDArray:
    grid = np.full((len(run), max(map(len, run))), -1)
    for row, tile in zip(grid, run):
        row[: len(tile)] = tile
    return grid


def _stage(grid: NDArray, start: int, rows: Any) -> Stage:
    """Choose the cheapest way to read the neighbours of the spins in ``grid``."""
    degree = np.diff(rows.indptr)
    position = np.repeat(np.arange(grid.size), degree)
    source = rows.indices

    def table(read: NDArray, values: NDArray, padding: int) -> NDArray:
        result = np.full((len(grid), read.max(initial=-1) + 1, grid.shape[1]), padding, np.int32)
        result[position // grid.shape[1], read, position % grid.shape[1]] = values
        return result

    shift = source - (start + position)
    shifts = np.unique(shift)
    if len(grid) == 1 and len(shifts) <= min(2.5 * degree.max(), 20):
        weights = table(np.searchsorted(shifts, shift), rows.data, -1)
        return Stage(weights, grid, None, start, "shifts", tuple(shifts.tolist()))
    if source.size and degree.max() > 8 and np.ptp(source) <= 8 * degree.max():
        weights = table(source - source.min(), rows.data, -1)
        return Stage(weights, grid, None, start, "window", (int(source.min()),))
    read = np.arange(len(source)) - rows.indptr[position]
    # Many reads are made in eight equal parts.
    spare = ((0, 0), (0, -degree.max() % 8 * (degree.max() > 16)), (0, 0))
    weights = np.pad(table(read, rows.data, -1), spare, constant_values=-1)
    return Stage(weights, grid, np.pad(table(read, source, 0), spare), start, "table", ())


def _moved(stage: Stage, by: int) -> Stage:
    return replace(
        stage,
        start=stage.start + by,
        neighbours=stage.neighbours + by if stage.kind == "table" else None,
        where=(stage.where[0] + by,) if stage.kind == "window" else stage.where,
    )
