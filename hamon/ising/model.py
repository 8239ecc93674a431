"""The Ising model: spins, their biases and the couplings between them."""

import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from hamon.engine.display import Result, Table, read_only
from hamon.engine.inputs import as_count, as_floats, as_numbers, as_spins, by_label, require_memory
from hamon.ising import graphs


@dataclass(frozen=True, eq=False, init=False, repr=False)
class Ising(Result):
    """Spins sᵢ = ±1 with energy E(s) = −Σ bᵢsᵢ − Σ Jᵢⱼsᵢsⱼ, and p(s) ∝ exp(−βE).

    A model is immutable and holds no β.

    Args:
        biases: bᵢ, shape ``(n,)``.
        edges: pairs of spin indices from 0, shape ``(m, 2)``. Repeats are merged: weights add.
        weights: Jᵢⱼ, shape ``(m,)``, or one number for every edge.
        labels: a name for each spin, used by ``clamped`` and in reports. Default: its index.
        offset: a constant that is added to every energy.

    >>> model = Ising([0.5, 0.0], [(0, 1)], [1.0])
    >>> model.energy([[1, 1], [1, -1]])
    array([-1.5,  0.5])
    """

    biases: NDArray
    edges: NDArray
    weights: NDArray
    labels: Sequence[Hashable]
    offset: float
    graph: graphs.Graph

    def __init__(
        self,
        biases: ArrayLike,
        edges: ArrayLike = None,  # type: ignore[assignment]
        weights: ArrayLike = None,  # type: ignore[assignment]
        labels: Iterable[Hashable] | None = None,
        offset: float = 0.0,
    ) -> None:
        _refuse_other_forms(biases, edges, weights)
        shape = as_numbers("biases", biases).shape
        if len(shape) != 1 or not shape[0]:
            raise ValueError(f"biases has shape {shape}; give one per spin, shape (n,).")
        names = labels if isinstance(labels, range) else tuple(() if labels is None else labels)
        names = range(shape[0]) if labels is None else names
        if not shape[0] == len(names) == len(names if isinstance(names, range) else set(names)):
            raise ValueError(f"labels must give each of the {shape[0]} spins a name of its own.")
        biases = as_floats("biases", by_label("biases", biases, names))
        given = graphs.as_edges(edges, names)
        weights = _one_each("weights", weights, len(given), "edges")
        edges, rows = graphs.distinct_edges(given, shape[0])
        vars(self).update(
            biases=biases,
            edges=edges,
            weights=np.bincount(rows, weights, len(edges)).astype(float),
            labels=names,
            offset=float(_one_each("offset", offset, 1, "model")[0]),
            graph=graphs.Graph(edges, shape[0]),
        )
        read_only((self.biases, self.edges, self.weights))

    def __reduce__(self) -> tuple:
        return Ising, (self.biases, self.edges, self.weights, self.labels, self.offset)

    def replace(
        self, *, biases: ArrayLike | None = None, weights: ArrayLike | None = None
    ) -> "Ising":
        """The same graph with new values. Nothing is coloured, arranged or compiled again.

        >>> chain = Ising.lattice(3)
        >>> chain.replace(weights=[2, 0.5]).energy([1, 1, 1])
        np.float64(-2.5)
        """
        new = object.__new__(Ising)
        vars(new).update({field.name: getattr(self, field.name) for field in fields(self)})
        if biases is not None:
            biases = by_label("biases", biases, self.labels)
            vars(new)["biases"] = _one_each("biases", biases, self.n_spins, "spins")
        if weights is not None:
            vars(new)["weights"] = _one_each("weights", weights, len(self.edges), "edges")
        return new

    @classmethod
    def lattice(
        cls,
        shape: int | Sequence[int],
        coupling: ArrayLike = 1.0,
        field: ArrayLike = 0.0,
        periodic: bool | Sequence[bool] = False,
    ) -> "Ising":
        """A nearest-neighbour lattice of any dimension, with sites in row-major order.

        Args:
            shape: the number of sites along each axis.
            coupling: one number, or one per edge; edges along axis 0 come first.
            field: one bias for all sites, or one per site, flat or in the lattice's shape.
            periodic: whether to wrap round, for all axes or for each. An axis of length 2
                that wraps joins its two sites twice.

        >>> Ising.lattice((4, 4), periodic=True).edges.shape
        (32, 2)
        """
        lengths = tuple(as_count("shape", length) for length in np.atleast_1d(shape))
        if not lengths or np.shape(periodic) not in ((), (len(lengths),)):
            raise ValueError(
                f"shape is {shape} and periodic is {periodic}; give at least one axis, "
                "and one bool for all axes or one for each."
            )
        n_sites = math.prod(lengths)
        require_memory(150 * n_sites * len(lengths), f"shape {lengths}", "Use a smaller lattice.")
        edges = graphs.lattice_edges(lengths, np.broadcast_to(periodic, len(lengths)).tolist())
        field = as_floats("field", field)
        biases = _one_each("field", field.ravel() if field.shape == lengths else field, n_sites)
        return cls(biases, edges, _one_each("coupling", coupling, len(edges), "edges"))

    @classmethod
    def from_networkx(cls, graph: Any) -> "Ising":
        """The model of a networkx graph, with its nodes as labels and in their order.

        Edges give their ``"weight"`` (default 1) and nodes their ``"bias"`` (default 0).
        Parallel and opposite edges add.
        """
        index = {node: position for position, node in enumerate(graph)}
        if any("bias" in edge and "weight" not in edge for *_, edge in graph.edges(data=True)):
            raise ValueError(
                "graph has edges with a 'bias' and no 'weight', as dimod writes them, with the "
                "opposite sign to ours. Use Ising.from_qubo(*bqm.to_qubo())."
            )
        links = list(graph.edges(data="weight", default=1.0))
        return cls(
            [bias for _, bias in graph.nodes(data="bias", default=0.0)],
            [(index[one], index[other]) for one, other, _ in links],
            [weight for _, _, weight in links],
            labels=index,
        )

    @classmethod
    def from_matrix(cls, J: Any, biases: ArrayLike = 0.0) -> "Ising":
        """The model with couplings ``J[i, j]``, dense or sparse, and each pair counted once.

        ``J`` is symmetric, so that E = −b·s − ½ sᵀJs; or triangular, so that E = −b·s − sᵀJs.

        >>> Ising.from_matrix([[0, 2], [2, 0]]).weights, Ising.from_matrix([[0, 2], [0, 0]]).weights
        (array([2.]), array([2.]))
        """
        matrix, labels = _as_matrix("J", J)
        if matrix.diagonal().any():
            raise ValueError(
                "J has a diagonal; zero it, and pass fields on single spins as biases."
            )
        upper, lower = sparse.triu(matrix, format="csr"), sparse.triu(matrix.T, format="csr")
        pairs = upper + lower
        if upper.count_nonzero() and lower.count_nonzero():
            pairs /= 2
            if abs(upper - lower).max() > 1e-6 * abs(matrix).max():
                raise ValueError(
                    "J is neither symmetric nor triangular. Pass J + J.T if both entries of a pair "
                    "count, or (J + J.T) / 2 for their mean."
                )
        biases = by_label("biases", biases, labels or range(matrix.shape[0]))
        biases, pairs = _one_each("biases", biases, matrix.shape[0], "spins"), pairs.tocoo()
        return cls(biases, np.column_stack([pairs.row, pairs.col]), pairs.data, labels)

    @classmethod
    def from_qubo(cls, Q: Any, offset: float = 0.0) -> "Ising":
        """The model whose energy is xᵀQx + ``offset``, where xᵢ = 1 for up and 0 for down.

        ``Q`` is any square matrix, or ``{(u, v): value}``. The labels are then the variables:
        in order if they can be sorted, and otherwise as they first appear.

        >>> model = Ising.from_qubo({("a", "a"): -1, ("a", "b"): 3}, offset=10)
        >>> model.labels, model.energy([[1, 0], [1, 1]])
        (('a', 'b'), array([ 9., 12.]))
        """
        if isinstance(Q, Mapping):
            if not Q or not all(isinstance(pair, tuple) and len(pair) == 2 for pair in Q):
                raise ValueError("Q must have pairs as keys, with (u, u) for a linear term.")
            labels = list(dict.fromkeys(label for pair in Q for label in pair))
            with suppress(TypeError):
                labels = sorted(labels)
            index = {label: position for position, label in enumerate(labels)}
            where = np.array([(index[u], index[v]) for u, v in Q]).T
            matrix = sparse.csr_array((as_floats("Q", list(Q.values())), where), (len(index),) * 2)
        else:
            matrix, labels = _as_matrix("Q", Q)
        # Put x = (1 + s) / 2, and use s² = 1.
        both = (matrix + matrix.T) / 4
        pairs = sparse.triu(both, k=1)
        constant = as_floats("offset", offset) + (matrix.sum() + matrix.trace()) / 4
        edges = np.column_stack([pairs.row, pairs.col])
        return cls(-both.sum(axis=1), edges, -pairs.data, labels, float(constant))

    @property
    def n_spins(self) -> int:
        """The number of spins."""
        return len(self.biases)

    @property
    def blocks(self) -> tuple[NDArray, ...]:
        """The spins of each colour, in the order that a Gibbs sweep updates them."""
        return self.graph.blocks

    @cached_property
    def couplings(self) -> sparse.csr_array:
        """The symmetric sparse matrix J: the local fields are ``biases + couplings @ spins``."""
        matrix = graphs.adjacency(self.edges, self.n_spins, self.weights)
        read_only((matrix.data, matrix.indices, matrix.indptr))
        return matrix

    def energy(self, spins: ArrayLike) -> NDArray:
        """E(s) in float64, for spins of shape ``(..., n)`` given as ±1, 0/1 or bool.

        The columns of a data frame are matched with the labels by name.
        """
        spins = as_spins("spins", by_label("spins", spins, self.labels), self.n_spins)
        states = spins.reshape(-1, self.n_spins)
        energies = np.empty(len(states))
        batch = max(1, 2**16 // self.n_spins)  # keeps the float64 copies in the cache
        for start in range(0, len(states), batch):
            s = states[start : start + batch].T.astype(float, order="C")
            pairs = np.einsum("ij,ij->j", s, self.couplings @ s) / 2
            energies[start : start + batch] = self.offset - self.biases @ s - pairs
        return energies.reshape(spins.shape[:-1])[()]

    def _table(self) -> Table:
        def span(values: NDArray) -> str:
            return f"from {values.min():.3g} to {values.max():.3g}" if values.size else ""

        rows = [
            ("spins", f"{self.n_spins:,}", f"biases {span(self.biases)}"),
            (
                "edges",
                f"{len(self.edges):,}",
                span(self.weights) and f"weights {span(self.weights)}",
            ),
        ]
        return Table("Ising model", rows)


def _refuse_other_forms(biases: Any, edges: Any, weights: Any) -> None:
    if any(isinstance(x, Mapping) for x in (biases, edges, weights)):
        raise TypeError(
            "Ising takes arrays, not dicts. For dimod's h and J, use "
            "Ising.from_qubo(*dimod.BQM.from_ising(h, J).to_qubo()); for a graph, from_networkx."
        )
    if weights is None or any(map(sparse.issparse, (biases, edges, weights))):
        raise TypeError(
            "Ising takes biases, edges and weights. For a matrix of couplings, use "
            "Ising.from_matrix(J, biases); for a QUBO, Ising.from_qubo(Q)."
        )


def _as_matrix(name: str, values: Any) -> tuple[sparse.csr_array, Any]:
    """A square matrix, and the labels that a data frame gives it."""
    labels = list(values.columns) if hasattr(values, "loc") else None
    if labels and set(values.index) == set(labels):
        values = values.loc[labels]
    matrix = values if sparse.issparse(values) else as_floats(name, values)
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
        raise ValueError(f"{name} has shape {matrix.shape}; give a square matrix.")
    matrix = sparse.csr_array(matrix, dtype=float)
    as_floats(f"{name}.data", matrix.data)
    return matrix, labels


def _one_each(name: str, values: ArrayLike, count: int, things: str = "sites") -> NDArray:
    array = as_floats(name, values)
    if array.shape not in ((), (count,)):
        raise ValueError(
            f"{name} has shape {array.shape} but there are {count} {things}; "
            "give one value for each, or a plain number for all."
        )
    return np.broadcast_to(array, count)
