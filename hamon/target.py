"""What a sampler needs to know about a family of distributions π_β ∝ reference · exp(−βE)."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from functools import singledispatch
from typing import Any, NamedTuple

import numpy as np
from jax import Array
from numpy.typing import NDArray

from hamon.diagnostics.ess import mcse
from hamon.diagnostics.holders import ByChain, Findings
from hamon.engine.display import Table
from hamon.engine.groups import chains_first, chains_last

Points = Any  # states as users see them: a pytree of NumPy arrays, with chains first
State = Any  # the same inside compiled code: with chains last, in whatever order is fastest
Tuning = dict[str, Any]  # what a move has learnt, such as its step size, for each chain


class Modes(NamedTuple):
    """Likely states found without MCMC, the best first, each with a lower bound on log Z."""

    points: Points
    log_z: NDArray


class Miss(NamedTuple):
    """A part of the distribution that a run has too little of."""

    share: float  # at least this much of the whole is missing
    proved: bool  # whether that is more than chance allows
    point: Any  # a state in that part
    shifts: Mapping[str, Any] = {}  # how much each variable's mean differs there


def missing_share(least: float, inside: NDArray, max_ess: float) -> tuple[float, bool]:
    """How far draws fall short in a region known to hold ``least``, and whether chance allows it.

    ``inside`` says which draws are there. Under 1% is never a proof; it only widens error bars.
    """
    by_chain, share = inside.mean(axis=1), float(least - inside.mean())
    spread = by_chain.std() / np.sqrt(max(1, len(inside) - 1))
    # Chains that were started in the region, and are stuck there, say nothing about chance.
    chance = 4 * np.fmax(spread, mcse(ByChain(inside))) if share > 0 and np.median(by_chain) else 0
    return share, bool(share > chance + max(0.01, 10 / min(max_ess, inside.size)))


class Target(ABC):
    """A model together with its move. It is a pytree, whose arrays compiled code can read.

    Attributes:
        model: what the user passed.
        move: the name of the move, or the user's function.
        log_z0: log Z of the reference, at β = 0.
        offset: a constant that ``energy`` leaves out, so that float32 need not carry it.
        size: how many numbers a step of one chain works on.
        work: how many reads from memory that step costs, roughly.
        draw_bytes: the size of one recorded state.
        scale: the typical change of energy in a move at β = 0. Below β = 1 / scale, little happens.
        lone_cost: how much slower a chain runs by itself than among many.
        one_distribution: whether all chains sample the same one.
        is_built_in: whether none of the compiled code is the user's.
        keeps: the values that ``keep`` may take.
        default_budget: of ``nrpt``, as an amount of ``work`` and a least number of rounds.
        float_type: the precision of the energies and of β.
        max_log_z_error: the default goal of ``nrpt``, if any.
        if_rounded: what to do if that precision is too low.
    """

    model: Any
    move: Any
    log_z0: Any = 0.0
    offset: Any = 0.0
    size: Any
    work: Any
    draw_bytes: Any
    scale: Any = 1.0
    lone_cost: Any = np.inf
    one_distribution: Any = True
    is_built_in: Any = False
    keeps: Any = ("draws", "spins", "traces", "rungs")
    default_budget: Any = (2e11, 2048)
    float_type: Any = np.float32
    max_log_z_error: Any = None
    if_rounded: Any = ""

    # These four are compiled, and work on many chains at once.

    @abstractmethod
    def explore(
        self, betas: Array, state: State, tuning: Tuning, stream: Array
    ) -> tuple[State, Tuning]:
        """One move that keeps π_β, for one β or one for each chain."""

    @abstractmethod
    def energy(self, state: State) -> Array:
        """E − ``offset``, for each chain."""

    def observe(self, state: State) -> dict[str, Any]:
        """What to record beside the energy: ``"x"`` is the draw, and the rest are traces."""
        return {"x": state}

    def finish(self, records: dict[str, Any]) -> dict[str, Any]:
        """A last change to many observations, which have the draws on their first axis."""
        return records

    # The rest run in Python.

    @abstractmethod
    def start(self, key: Array, init: Any, n_chains: int | None, default: int) -> Points:
        """Where chains start. Without ``n_chains``, as many as ``init`` implies, or ``default``."""

    def require_unchanged(self) -> None:  # noqa: B027
        """Refuse to extend a run whose model is no longer what it was."""

    def first_tuning(self, points: Points) -> Tuning:
        """A move that tunes itself counts ``"warmup"`` down from ``"length"``; see ``warming``."""
        return {}

    def pack(self, points: Points) -> State:
        """Points as compiled code holds them."""
        return chains_last(points)

    def unpack(self, state: State) -> Points:
        """The inverse of ``pack``."""
        return chains_first(state)

    @abstractmethod
    def exact_energy(self, points: Points) -> NDArray:
        """E, as precisely as it can be had."""

    @abstractmethod
    def draws(self, x: Any) -> Any:
        """The record ``"x"`` as users get it."""

    traces: Any = None  # a function that finds the other records from "x", so that they can wait

    def point(self, point: Any) -> Any:
        """One point as users get it."""
        return point

    @abstractmethod
    def rounding(self, run: Any) -> float:
        """The typical error of a run's recorded energies."""

    @abstractmethod
    def table(self, run: Any, title: str, ladder_rows: list | None = None) -> Table:
        """How a run prints. A tempering run has rows to add."""

    @abstractmethod
    def variables(self, run: Any) -> dict[str, NDArray]:
        """Everything that a run recorded, by name."""

    def findings(self, run: Any) -> Findings:
        """What ``diagnose`` judges."""
        return Findings(self.variables(run))

    def scout(self, beta: float) -> Modes | None:
        """Look for likely states by other means than MCMC."""
        return None

    def weigh(self, run: Any, max_log_z: float) -> Miss | None:
        """The scouted mode that the draws most lack, given an upper bound on log Z (or NaN)."""
        return None

    def advice(self, run: Any, point: Any) -> str:
        """What to do about a likely state that a run has missed."""
        return "Start from it, and split the problem so that each part has one mode."

    def with_jumps(self, run: Any) -> "Target | None":
        """This target with a move that also jumps to the scouted modes, if that would help."""
        return None

    @abstractmethod
    def stored(self) -> dict[str, Any]:
        """Arrays and plain values from which ``load`` can build this target again."""


@singledispatch
def as_target(model: Any, move: Any, clamped: Any) -> Target:
    """The target of a user's model. Each kind of model registers its own."""
    raise TypeError(
        f"model is a {type(model).__name__}; build one with hamon.Ising(...) or "
        "hamon.Posterior(...)."
    )


def warming(tuning: Tuning, n_steps: int) -> Tuning:
    """``tuning``, allowed to change for the next ``n_steps`` moves and no longer."""
    if not tuning:
        return tuning
    warmup = np.full_like(tuning["warmup"], min(n_steps, 2**31 - 1))
    return tuning | {"warmup": warmup, "length": warmup.clip(1)}
