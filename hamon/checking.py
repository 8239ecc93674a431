"""``check_move``: start from exact draws, and see whether a move keeps their distribution."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
import scipy
from jax import Array
from numpy.typing import NDArray

from hamon import exact
from hamon.engine.display import Result, Table
from hamon.engine.schedule import SamplingSchedule
from hamon.engine.streams import concrete_key
from hamon.ising.model import Ising
from hamon.sampling import Run, sample

N_STEPS = 31  # odd, so that a fault which undoes itself every second step still shows
FALSE_ALARM = 2e-4  # of each of up to seven tests
MAX_JOINT = 12  # spins


@dataclass(frozen=True, repr=False)
class MoveCheck(Result):
    """The result of ``check_move``.

    Attributes:
        passed: whether the move moved, and no test showed that it changes the distribution.
        reasons: a sentence for each test that failed.
    """

    passed: bool
    reasons: list[str]

    def _table(self) -> Table:
        if not self.passed:
            return Table("The move fails", [], self.reasons)
        caveat = "That does not show that it can reach every state, or that it mixes quickly."
        return Table("The move keeps the distribution", [], [caveat])


def check_move(
    key: Array, move: Any, model: Ising, beta: float, *, clamped: Any = None
) -> MoveCheck:
    """Does a move keep the Boltzmann distribution of a model that ``solve`` can do?

    Thousands of chains start from exact draws and take 31 steps. A right move leaves the mean
    energy, every spin's and edge's mean and, up to 12 spins, the probability of every state as they
    were. It fails on about one key in a thousand. A move that never changes a state fails too.

    >>> def flip_one(key, model, beta, state):
    ...     site_key, accept_key = jax.random.split(key)
    ...     new = state.at[jax.random.randint(site_key, (), 0, model.n_spins)].multiply(-1)
    ...     rise = model.energy(new) - model.energy(state)
    ...     return jax.numpy.where(jax.random.exponential(accept_key) > beta * rise, new, state)
    >>> check_move(jax.random.key(0), flip_one, Ising.lattice((3, 3)), 0.4).passed
    True
    """
    truth = exact.solve(model, beta, clamped=clamped)
    start_key, run_key = jax.random.split(concrete_key(key))
    start = truth.draw(start_key, int(np.clip(2e6 / model.n_spins, 1000, 40_000)))
    schedule = SamplingSchedule(0, N_STEPS + 1)
    run = sample(run_key, model, beta, schedule, move=move, init=start, clamped=clamped)
    reasons = [*_drifts(run, truth), *_wrong_means(run, truth)]
    if model.n_spins <= MAX_JOINT:
        reasons += _wrong_joint(run, truth.log_z)
    if (run.up == run.up[:, :1]).all():
        reasons.append("The move never changed a state, which shows nothing. Is beta too large?")
    return MoveCheck(not reasons, reasons)


def _drifts(run: Run, truth: exact.Solution) -> Iterator[str]:
    """The chains are independent, so a sum over them has the error √Σ(term²)."""
    energy, m = run.energy, run.magnetization
    # A rare state that no chain met would raise the energy by no more than about this.
    unseen = 15 / run.beta if run.beta else 0
    for name, terms, slack in [
        ("The mean energy", energy[:, 1:].mean(axis=1) - truth.energy, unseen),
        ("The change of energy", energy[:, -1] - energy[:, 0], 0),
        ("The change of magnetization", m[:, -1] - m[:, 0], 0),
    ]:
        rounding = len(terms) * (run.rounding + 1e-12)
        z = terms.sum() / np.sqrt(terms @ terms + slack**2 + rounding**2)
        if 2 * scipy.special.ndtr(-abs(z)) < FALSE_ALARM:
            yield f"{name} is off by {terms.mean():+.3g}, which is {abs(z):.1f} standard errors."


def _wrong_means(run: Run, truth: exact.Solution) -> Iterator[str]:
    """At the last step, the number of chains in which a spin or an edge is +1 is binomial."""
    spins, edges, labels = run.last_spins, run.model.edges, run.model.labels
    products = spins[:, edges[:, 0]] * spins[:, edges[:, 1]]
    for values, means, sites in [
        (spins, truth.spin_means, np.arange(len(labels))[:, None]),
        (products, truth.edge_means, edges),
    ]:
        count, p = (values > 0).sum(axis=0), ((1 + means) / 2).clip(1e-9, 1 - 1e-9)
        tail = np.minimum(
            scipy.special.bdtr(count, len(spins), p), scipy.special.bdtrc(count - 1, len(spins), p)
        )
        if 2 * len(tail) * tail.min(initial=1) < FALSE_ALARM and len(tail):
            worst = tail.argmin()
            name = " times ".join(f"spin[{labels[site]}]" for site in sites[worst])
            yield f"The mean of {name} is {values[:, worst].mean():.3f}, not {means[worst]:.3f}."


def _wrong_joint(run: Run, log_z: float) -> Iterator[str]:
    """χ² of the states' counts, with the rare states pooled."""
    states, fixed = exact.all_states(run.model.n_spins), run.target.fixed[0]  # type: ignore[attr-defined]
    allowed = (states * fixed >= 0).all(axis=1)
    expected = len(run.up) * np.exp(-run.beta * run.model.energy(states[allowed]) - log_z)
    rare = expected < 20
    rare[np.where(rare, np.inf, expected).argmin()] = True  # so that the pool is not rare itself

    def pooled(values: NDArray) -> NDArray:
        return np.append(values[~rare], values[rare].sum())

    for step in (1, N_STEPS) if not rare.all() else ():
        counts = np.bincount(exact.state_index(run.up[:, step]), minlength=len(states))[allowed]
        chi_squared = np.sum((pooled(counts) - pooled(expected)) ** 2 / pooled(expected))
        if scipy.special.chdtrc((~rare).sum(), chi_squared) < FALSE_ALARM:
            yield (
                f"After step {step} the states have the wrong frequencies: chi-squared is "
                f"{chi_squared:,.0f}, where about {(~rare).sum()} is expected."
            )
            return
