"""Graphs as arrays of edges: checking, lattices and colouring."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from hamon.engine.inputs import as_numbers, first_where


@dataclass(frozen=True, eq=False)
class Graph:
    """What models with the same edges share, and so work out only once."""

    edges: NDArray
    n_spins: int

    @cached_property
    def blocks(self) -> tuple[NDArray, ...]:
        """The spins of each colour."""
        colours = colour(self.edges, self.n_spins)
        by_colour = np.argsort(colours, kind="stable")
        by_colour.flags.writeable = False
        return tuple(np.split(by_colour, np.cumsum(np.bincount(colours))[:-1]))


def as_edges(edges: ArrayLike, labels: Sequence) -> NDArray:
    """An ``(m, 2)`` integer array of pairs of different spins."""
    n_spins = len(labels)
    array = as_numbers("edges", edges)
    if array.size == 0:
        return np.empty((0, 2), dtype=np.intp)
    if array.ndim != 2 or array.shape[1] != 2:
        raise ValueError(f"edges has shape {array.shape}; give one pair per row, shape (m, 2).")
    bad = ~((array >= 0) & (array < n_spins) & (array == np.floor(array)))
    if bad.any():
        raise ValueError(
            f"{first_where('edges', array, bad)}; with {n_spins} biases, spins are the whole "
            f"numbers 0 to {n_spins - 1}. Subtract 1 from indices that start at 1."
        )
    pairs = array.astype(np.intp)
    loops = pairs[:, 0] == pairs[:, 1]
    if loops.any():
        row = loops.argmax()
        raise ValueError(
            f"edges[{row}] joins spin {labels[pairs[row, 0]]!r} to itself; "
            "a field on one spin belongs in `biases`."
        )
    return pairs


def distinct_edges(edges: NDArray, n_spins: int) -> tuple[NDArray, NDArray]:
    """The edges without repeats in either direction, and the row where each given edge went."""
    codes = np.minimum(*edges.T) * n_spins + np.maximum(*edges.T)
    _, first, inverse = np.unique(codes, return_index=True, return_inverse=True)
    kept = np.zeros(len(edges), dtype=bool)
    kept[first] = True
    return edges[kept], (np.cumsum(kept) - 1)[first[inverse]]


def adjacency(edges: NDArray, n_spins: int, values: NDArray | None = None) -> sparse.csr_array:
    """The symmetric sparse matrix with one value per edge (1 by default)."""
    values = np.ones(len(edges)) if values is None else values
    both_ways = (edges.T.ravel(), edges.T[::-1].ravel())
    return sparse.csr_array((np.tile(values, 2), both_ways), shape=(n_spins, n_spins))


def neighbour_lists(edges: NDArray, n_spins: int) -> list[list[int]]:
    """Each spin's neighbours as a plain list, for algorithms that loop in Python."""
    matrix = adjacency(edges, n_spins)
    flat, bounds = matrix.indices.tolist(), matrix.indptr.tolist()
    return [flat[bounds[spin] : bounds[spin + 1]] for spin in range(n_spins)]


def lattice_edges(shape: Sequence[int], periodic: Sequence[bool]) -> NDArray:
    """Nearest-neighbour edges between sites in row-major order, one axis after another."""
    sites = np.arange(np.prod(shape)).reshape(shape)
    edges = []
    for axis, (length, wraps) in enumerate(zip(shape, periodic)):
        starts = np.arange(length if wraps and length > 1 else length - 1)
        ends = [sites.take(at, axis).ravel() for at in (starts, (starts + 1) % length)]
        edges.append(np.column_stack(ends))
    return np.concatenate(edges)


def colour(edges: NDArray, n_spins: int) -> NDArray:
    """A colour 0, 1, ... for each spin, such that no edge joins two spins of one colour.

    Two colours are found whenever two are enough. Otherwise the colouring is greedy.
    """
    # Make two copies of each spin and let every edge cross between the copies. The two
    # copies of a spin are then connected only if the graph has a cycle of odd length.
    crossing = np.concatenate([edges + np.array([0, n_spins]), edges + np.array([n_spins, 0])])
    doubled = sparse.coo_array((np.ones(len(crossing)), crossing.T), shape=(2 * n_spins,) * 2)
    one, other = sparse.csgraph.connected_components(doubled, directed=False)[1].reshape(2, n_spins)
    if (one != other).all():
        return (one > other).astype(np.intp)

    neighbours = neighbour_lists(edges, n_spins)
    colours = [-1] * n_spins
    for spin in sorted(range(n_spins), key=lambda spin: -len(neighbours[spin])):
        taken = {colours[neighbour] for neighbour in neighbours[spin]}
        lowest_free = 0
        while lowest_free in taken:
            lowest_free += 1
        colours[spin] = lowest_free
    return np.array(colours)
