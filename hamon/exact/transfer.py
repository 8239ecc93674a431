"""The transfer sweep: sum the spins out one at a time, keeping a table over the frontier.

Going forwards gives log Z, and for each spin its chance of being up given the frontier that it
leaves behind. Going backwards through those chances gives the means, or independent draws.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hamon.engine.display import Result, Table, read_only
from hamon.engine.inputs import as_beta, as_count, require_memory
from hamon.engine.streams import numpy_generator
from hamon.exact.ordering import sweep_order
from hamon.ising import graphs
from hamon.ising.clamps import Clamps, Conditional, as_fixed, condition, require_one_row
from hamon.ising.model import Ising

STORED_ENTRIES = 2**24  # chances held at once; the rest are computed again when needed
MAX_ENTRIES = 2**35  # in all tables together: tens of minutes of work
SPIN = np.array([-1.0, 1.0])


class Step(NamedTuple):
    """Summing out one spin. Tables have one axis per frontier spin, the next to go last."""

    spin: int
    frontier: list[int]  # after this step
    shape: tuple[int, ...]  # the table before it, on the axes of ``frontier`` and then ``spin``
    weights: dict[int, float]  # the couplings to the frontier, by axis


class Sweep:
    """The steps for one model and β, and the two passes over them."""

    def __init__(self, model: Ising, beta: float) -> None:
        self.model, self.beta = model, beta
        self.steps: list[Step] = []
        order = sweep_order(model)
        turn = np.argsort(order).tolist()
        couplings = model.couplings
        neighbours = graphs.neighbour_lists(model.edges, model.n_spins)
        before: set[int] = set()
        crossing = most_crossing = 0.0
        for spin in order:
            weights = couplings.data[couplings.indptr[spin] : couplings.indptr[spin + 1]].tolist()
            edges = list(zip(neighbours[spin], weights))
            ahead = {other: w for other, w in edges if w and turn[other] > turn[spin]}
            frontier = sorted(before - {spin} | set(ahead), key=turn.__getitem__, reverse=True)
            shape = tuple(2 if other in before else 1 for other in (*frontier, spin))
            by_axis = {frontier.index(other): w for other, w in ahead.items()}
            self.steps.append(Step(spin, frontier, shape, by_axis))
            before = set(frontier)
            crossing += sum(map(abs, ahead.values()))
            most_crossing = max(most_crossing, crossing)
            crossing -= sum(abs(w) for other, w in edges if turn[other] < turn[spin])
        # Entries of one table differ by at most exp(2β Σ|J|) over the edges that cross into the
        # frontier. Plain products are several times faster than logs, where float64 can hold them.
        self.use_logs = 2 * beta * most_crossing > 300
        self.sizes = np.cumsum([0] + [2 ** len(step.frontier) for step in self.steps])
        if self.sizes[-1] > MAX_ENTRIES:
            raise ValueError(
                f"model needs {self.sizes[-1]:.1e} table entries, over the limit of "
                f"{MAX_ENTRIES:.1e}. Solve a shorter or narrower model, or use hamon.nrpt."
            )
        tables = 8 + np.log2(1 + self.sizes[-1] / STORED_ENTRIES)
        require_memory(8 * tables * np.diff(self.sizes).max(), "Solving", "Use a narrower model.")
        self.start = np.array(0.0 if self.use_logs else 1.0)

    def field(self, step: Step) -> NDArray:
        """The bias plus the pull of the frontier on the step's spin, for each frontier state."""
        field = np.full((1,) * len(step.frontier), self.model.biases[step.spin])
        for axis, weight in step.weights.items():
            field = field + weight * SPIN.reshape((2,) + (1,) * (field.ndim - axis - 1))
        return field

    def forward(
        self, table: NDArray, first: int, last: int, chances: list | None = None
    ) -> tuple[NDArray, float]:
        """Take steps ``first`` to ``last``; returns the table, and the log of its lost scale."""
        log_scale = 0.0
        for step in self.steps[first:last]:
            table, field = table.reshape(step.shape), self.beta * self.field(step)
            if self.use_logs:
                scale = table.flat[0]
                up = table[..., -1] + (field - scale)
                table = np.logaddexp(up, table[..., 0] - (field + scale))
            else:
                scale = np.log(table.flat[0]) + np.abs(field).max()
                up = table[..., -1] * np.exp(field - scale)
                table = table[..., 0] * np.exp(-field - scale)
                table += up
            log_scale += scale
            if chances is not None:
                chances.append(np.exp(up - table) if self.use_logs else up / table)
        return table, log_scale

    def log_z(self) -> float:
        """The forward pass alone."""
        table, log_scale = self.forward(self.start, 0, len(self.steps))
        log_sum = log_scale + (table if self.use_logs else np.log(table))
        return float(log_sum - self.beta * self.model.offset)

    def backward(
        self, table: NDArray | None = None, first: int = 0, last: int | None = None
    ) -> Iterator[tuple[Step, NDArray]]:
        """Each step from the last to the first, with P(its spin is up | its frontier)."""
        table = self.start if table is None else table
        last = len(self.steps) if last is None else last
        if self.sizes[last] - self.sizes[first] <= STORED_ENTRIES or last - first == 1:
            chances: list[NDArray] = []
            self.forward(table, first, last, chances)
            for step in reversed(self.steps[first:last]):
                yield step, chances.pop()
            return
        halfway = np.searchsorted(self.sizes, (self.sizes[first] + self.sizes[last]) / 2)
        middle = min(int(halfway), last - 1)
        yield from self.backward(self.forward(table, first, middle)[0], middle, last)
        yield from self.backward(table, first, middle)

    def signed_tables(self) -> Iterator[tuple[Step, NDArray]]:
        """P(up) − P(down) of each step's spin, jointly with its neighbours on the frontier."""
        joint = np.array(1.0)  # the distribution of the frontier
        for step, chance in self.backward():
            up = joint.reshape(np.shape(chance)) * chance
            down = joint.reshape(up.shape) - up
            shape = tuple(1 + (axis in step.weights) for axis in range(len(step.frontier)))
            yield step, _sum_to(up - down, shape)
            both = [_sum_to(half, step.shape[:-1]) for half in (down, up)]
            joint = np.stack(both, axis=-1) if step.shape[-1] == 2 else both[0] + both[1]


@dataclass(frozen=True, eq=False, repr=False)
class Solution(Result):
    """The exact answer for one model at one β.

    Attributes:
        beta: the inverse temperature.
        log_z: the natural logarithm of Z = Σ exp(−βE), over the states that the clamps allow.
        spin_means: ⟨sᵢ⟩, shape ``(n,)``.
        energy: ⟨E⟩.
        magnetization: ⟨m⟩, the mean of ``spin_means``.
    """

    beta: float
    log_z: float
    spin_means: NDArray
    energy: float
    magnetization: float
    _sweep: Sweep
    _model: Ising
    _conditional: Conditional

    @cached_property
    def edge_means(self) -> NDArray:
        """⟨sᵢsⱼ⟩ in the order of ``model.edges``. It takes another sweep, when first asked for."""
        model, free, _ = self._conditional
        # The sweep skips edges of weight zero, but these need their means too.
        model = model.replace(weights=np.where(model.weights == 0, 1e-300, model.weights))
        found = {}
        for step, signed in Sweep(model, self.beta).signed_tables():
            for axis in step.weights:
                pair = frozenset(free[[step.spin, step.frontier[axis]]].tolist())
                found[pair] = np.sum(signed.take(1, axis) - signed.take(0, axis))
        edges = self._model.edges
        products = self.spin_means[edges].prod(axis=1)  # right wherever one end is clamped
        means = [found.get(frozenset(edge), x) for edge, x in zip(edges.tolist(), products)]
        return read_only(np.clip(means, -1.0, 1.0))

    def draw(self, key: Any, n: int) -> NDArray:
        """``n`` independent draws from the Boltzmann distribution, as int32 ±1 ``(n, spins)``."""
        n, generator = as_count("n", n), numpy_generator(key)
        require_memory(7.0 * n * (len(self.spin_means) + 16), f"{n:,} draws", "Ask for fewer.")
        up = np.empty((len(self._sweep.steps), n), dtype=np.int8)
        for step, chance in self._sweep.backward():
            up[step.spin] = generator.random(n) < chance[tuple(up[step.frontier])]
        return self._conditional.expand((2 * up.T - 1).astype(np.int32, order="C"))

    def _table(self) -> Table:
        rows = [
            ("log Z", f"{self.log_z:.6f}"),
            ("mean energy", f"{self.energy:.6f}"),
            ("mean magnetization", f"{self.magnetization:.6f}"),
        ]
        return Table(f"Exact answer at β = {self.beta:g}", rows)


def solve(model: Ising, beta: float, *, clamped: Clamps | None = None) -> Solution:
    """Exact log Z, means and draws, for any model that can be swept with a narrow frontier.

    The order is found automatically, and may put at most 23 spins on the frontier. That covers
    any 24 spins, chains, trees, strips, the 20×20 lattice and the 10×10 torus.

    >>> truth = solve(Ising([0.0, 0.0], [(0, 1)], 1.0), beta=1.0)
    >>> round(truth.energy, 4)
    -0.7616
    """
    conditional = condition(model, require_one_row(as_fixed(model, clamped)))
    sweep = Sweep(conditional.model, as_beta(beta))
    means, energy = np.empty(len(sweep.steps)), conditional.model.offset
    for step, signed in sweep.signed_tables():
        means[step.spin] = signed.sum()
        energy -= np.sum(signed * sweep.field(step))
    means = conditional.expand(means.clip(-1, 1))
    averages = (means, float(energy), float(means.mean()))
    return Solution(sweep.beta, sweep.log_z(), *averages, sweep, model, conditional)


def log_partition(model: Ising, beta: float, *, clamped: Clamps | None = None) -> float:
    """``solve(model, beta).log_z`` alone, in about a fifth of the time."""
    conditional = condition(model, require_one_row(as_fixed(model, clamped)))
    return Sweep(conditional.model, as_beta(beta)).log_z()


def _sum_to(table: NDArray, shape: tuple[int, ...]) -> NDArray:
    """Sum over the axes where ``shape`` is 1."""
    axes = tuple(axis for axis, size in enumerate(shape) if size == 1)
    return np.sum(table, axis=axes, keepdims=True) if axes else table
