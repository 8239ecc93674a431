"""The result of parallel tempering, and what can be read from it."""

import warnings
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hamon import ladder, stages, stopping
from hamon.diagnostics.errors import Estimate
from hamon.diagnostics.holders import Findings
from hamon.diagnostics.report import NotConvergedWarning, Report
from hamon.diagnostics.verdict import MIN_ESS, diagnose
from hamon.draws import MAX_ROUNDING, Draws
from hamon.engine.display import Table, read_only, with_error
from hamon.engine.groups import joined, rows
from hamon.engine.inputs import as_count, as_positive
from hamon.engine.watch import Watch
from hamon.swaps import Replicas
from hamon.target import Miss, Tuning
from hamon.tuning import TuningStage, has_settled

MIN_ROUND_TRIPS = 200  # in all ladders together
MAX_REJECTION = 0.9
MAX_UNMELTED = 0.02
PROOF = 5  # errors by which log Z must fall short of a bound


class Settings(NamedTuple):
    """What was asked of ``nrpt``."""

    key: list[int]
    sweeps: int
    swap: str
    keep: str
    tune_places: bool
    tune_count: bool
    target_ess: int | None  # None for a run of fixed length
    max_log_z_error: float | None


@dataclass(frozen=True, eq=False, repr=False)
class TemperedRun(Draws):
    """The result of ``nrpt``. Its draws are at the target β, and each ladder counts as a chain.

    Attributes:
        betas: the ladder, ``(rungs,)``.
        history: the ladders tried while tuning, oldest first.
    """

    betas: NDArray
    history: list[TuningStage]
    settings: Settings
    ladders: tuple[Replicas, ...]
    stage: int = 0
    stage_start: int = 0  # the round at which it began
    tuning_length: int = 0  # of this stage, or 0 once tuning is over

    def extend(
        self,
        n_samples: int | None = None,
        *,
        target_ess: int | None = None,
        max_log_z_error: float | None = None,
        max_rounds: int | None = None,
        max_seconds: float | None = None,
    ) -> "TemperedRun":
        """This run, carried on: the same as if it had never stopped.

        Give ``n_samples`` for exactly that many more draws on the same ladder. Otherwise it goes
        on as ``nrpt`` does, towards its old goals or the new ones. The budgets count from now.
        """
        goals = (target_ess, max_log_z_error, max_rounds, max_seconds)
        if n_samples is not None and any(goal is not None for goal in goals):
            raise ValueError("n_samples already fixes the length; leave out it or the keywords.")
        if n_samples is None:
            return until_goals(self, *goals)
        n_samples = as_count("n_samples", n_samples)
        with Watch(n_samples * self.schedule.steps_per_sample) as watch:
            return warned(stages.go_on(replace(self, tuning_length=0), n_samples, watch))

    def at(self, k: int) -> Draws:
        """The draws at rung ``k``, from a run with ``keep="rungs"``. ``diagnose`` accepts them."""
        if "rungs" not in self.records:
            raise ValueError("This run kept only its last rung; run it with keep='rungs'.")
        if not isinstance(k, int | np.integer) or not -len(self.betas) <= k < len(self.betas):
            raise ValueError(f"k is {k!r}; give the number of a rung, 0 to {len(self.betas) - 1}.")
        records = rows(self.records["rungs"] | {"energy": self.records["energies"]}, np.s_[..., k])
        last = joined([rows(x.state, x.replica[[k]]) for x in self.ladders])
        return Rung(float(self.betas[k]), self.schedule, self.target, records, None, last, self, k)

    @cached_property
    def report(self) -> Report:
        """``diagnose(run)``, with ``target_ess`` as its limit if the run had one."""
        return diagnose(self, min_ess=self.settings.target_ess or MIN_ESS)

    @cached_property
    def energies(self) -> NDArray:
        """The energy at every rung, ``(ladders, draws, rungs)``."""
        return read_only(self.records["energies"].astype(float) + np.ravel(self.target.offset)[0])

    @property
    def paths(self) -> NDArray:
        """The rung of each replica, ``(ladders, draws, replicas)``."""
        return self.records["paths"]

    @property
    def swap(self) -> str:
        """``"deterministic"`` or ``"stochastic"``."""
        return self.settings.swap

    @property
    def lowest_spins(self) -> NDArray:
        """The lowest-energy state seen at any rung, tuning included."""
        self._require_spins("lowest_spins")
        return self.target.point(rows(self.lowest_point(), 0))

    @property
    def lowest_energy(self) -> float:
        """Its energy."""
        return float(self.target.exact_energy(self.lowest_point())[0])

    @property
    def tuning(self) -> Tuning:
        """What the move has learnt at the target rung, in each ladder."""
        return joined([rows(x.tuning, [-1]) for x in self.ladders])

    def lowest_point(self) -> Any:
        """That state, as points of one chain."""
        best = joined([rows(x.lowest, [x.lowest_energy.argmin()]) for x in self.ladders])
        return rows(best, [self.target.exact_energy(best).argmin()])

    @cached_property
    def rejection_rates(self) -> NDArray:
        """How often each neighbouring pair refuses a swap, ``(rungs − 1,)``."""
        return read_only(ladder.rejection_rates(self.betas, self.energies))

    @property
    def barrier(self) -> float:
        """The global barrier Λ, the sum of the rejection rates. Too few rungs underestimate it."""
        return float(self.rejection_rates.sum())

    @property
    def local_barrier(self) -> NDArray:
        """λ(β), the rejection rate per unit of β, between each neighbouring pair."""
        return self.rejection_rates / np.maximum(np.diff(self.betas), np.finfo(float).tiny)

    @property
    def trips_per_ladder(self) -> NDArray:
        """Round trips from the first draw to the last, counted at every round."""
        return self.records["trips"][:, -1] - self.records["trips"][:, 0]

    @property
    def round_trips(self) -> int:
        """Journeys from the hottest rung to the target and back, in all ladders."""
        return int(self.trips_per_ladder.sum())

    @property
    def n_rounds(self) -> int:
        """The rounds that each ladder made from the first draw to the last."""
        return self.schedule.n_steps - self.schedule.n_warmup

    @property
    def predicted_round_trips(self) -> float:
        """What ``round_trips`` would be if every local move gave a fresh energy."""
        rate = ladder.predicted_trip_rate(self.rejection_rates, self.swap == "stochastic")
        return rate * self.n_rounds * len(self.ladders)

    @cached_property
    def log_z_ratios(self) -> Estimate:
        """log Z(β) − log Z(``betas[0]``) at every rung by Bennett's method, with errors."""
        value, error = ladder.bennett(self.betas, self.energies, self.paths)
        error = np.hypot(error, (self.betas - self.betas[0]) * self.rounding)
        return read_only(Estimate(value, error))

    @property
    def rung_log_z(self) -> Estimate:
        """log Z at every rung; NaN unless the ladder starts at β = 0."""
        return self._absolute(self.log_z_ratios)

    @property
    def integrated_log_z(self) -> Estimate:
        """The same by thermodynamic integration, whose error leaves out its bias."""
        return self._absolute(ladder.thermodynamic_integration(self.betas, self.energies))

    @property
    def log_z(self) -> float:
        """log Z at the target β."""
        return float(self.rung_log_z.value[-1])

    @property
    def log_z_error(self) -> float:
        """The standard error of ``log_z``."""
        unseen = self.miss.share if self.miss and not self.miss.proved else 0
        return float(np.hypot(self.rung_log_z.error[-1], unseen))

    def ladder_failures(self) -> list[str]:
        """What is wrong with the tempering itself, whatever the draws look like."""
        failures = []
        worst = self.rejection_rates.argmax()
        if self.rejection_rates[worst] > MAX_REJECTION:
            failures.append(
                f"The ladder needs more rungs: {self.rejection_rates[worst]:.0%} of swaps between "
                f"beta = {self.betas[worst]:.3g} and {self.betas[worst + 1]:.3g} are rejected. "
                + (
                    "Give it longer to tune."
                    if self.settings.tune_count
                    else "Add rungs there, or leave betas and n_rungs to be tuned."
                )
            )
        if self.round_trips < MIN_ROUND_TRIPS:
            failures.append(
                f"Too few round trips: {self.round_trips}, where {MIN_ROUND_TRIPS} are needed."
            )
        elif stuck := np.flatnonzero(self.trips_per_ladder == 0).tolist():
            failures.append(
                f"Ladder {' and '.join(map(str, stuck))} made no round trip while the others made "
                f"{self.round_trips:,}, so it is stuck. Look at run.paths[{stuck[0]}]."
            )
        elif self.unmelted_share > MAX_UNMELTED:
            failures.append(
                f"{self.unmelted_share:.0%} of the draws come from replicas that have never been "
                "to the hottest rung, so they may only repeat how the run started."
            )
        return failures

    def _absolute(self, ratios: Estimate) -> Estimate:
        if self.betas[0] > 0:
            return Estimate(ratios.value * np.nan, ratios.error * np.nan)
        return Estimate(ratios.value + self.target.log_z0, ratios.error)

    # What the verdict and the stopping rule ask.

    @property
    def max_ess(self) -> float:  # type: ignore[override]
        """Swaps shuffle the same few states through a rung; only a round trip brings a new one."""
        return max(1, self.round_trips)

    @property
    def has_trips(self) -> bool:  # type: ignore[override]
        return not self.betas[0] and not self.ladder_failures()

    @cached_property
    def unmelted_share(self) -> float:
        """The share of the draws that come from replicas which have not been to the bottom."""
        unmelted = np.array([replicas.ends == 0 for replicas in self.ladders])
        at_top = (self.paths == len(self.betas) - 1).mean(axis=1)
        return float((unmelted * at_top).sum(axis=1).mean())

    @property
    def is_rounded(self) -> bool:
        """Whether float32 spoils the swaps."""
        return self.rounding > MAX_ROUNDING * self._energy_unit()

    @property
    def short_by(self) -> float:
        """How many times longer the run must be for its round trips and its log Z."""
        trips = self.round_trips or max(0.5, min(self.predicted_round_trips, 50))
        factor = max(MIN_ROUND_TRIPS, self.settings.target_ess or 0) / trips
        if factor > 1 or not self.settings.max_log_z_error:
            return factor
        return (self.log_z_ratios.error[-1] / self.settings.max_log_z_error) ** 2

    @cached_property
    def miss(self) -> Miss | None:
        if self.round_trips < MIN_ROUND_TRIPS and not has_settled(self):
            return None  # it may yet find the mode, and it cannot pass
        max_log_z, modes = self._max_log_z(), self.target.scout(self.beta)
        local = self.target.weigh(self, max_log_z)
        if modes and modes.log_z[0] > max_log_z + 0.02 and not (local and local.proved):
            return Miss(-np.expm1(max_log_z - modes.log_z[0]), True, rows(modes.points, 0))
        return local

    def findings(self) -> Findings:
        return tempered(super().findings(), self)

    def stored(self) -> dict[str, Any]:
        return super().stored() | {
            "kind": "nrpt",
            "betas": self.betas,
            "history": [stage._asdict() for stage in self.history],
            "settings": self.settings._asdict(),
            "ladders": [replicas._asdict() for replicas in self.ladders],
            "stage": self.stage,
            "stage_start": self.stage_start,
            "tuning_length": self.tuning_length,
        }

    def _max_log_z(self) -> float:
        """The most that log Z can be, if this run is right."""
        value, error = self.rung_log_z
        highest = value[-1] + PROOF * error[-1]
        if error[-1] > 0.2:  # one stuck ladder can cause that, so ask each on its own as well
            own = np.array([ladder.bennett(self.betas, x[None]) for x in self.energies])[..., -1]
            highest = min(highest, self.target.log_z0 + np.median(own @ [1, PROOF]) + 1)
        return highest

    def _energy_unit(self) -> float:
        return 1 / self.beta if self.beta else np.inf

    def _advise(self, factor: float) -> str:
        if self.settings.target_ess is None:
            return super()._advise(factor)
        # Tuning may take as long again, and its draws are not kept.
        rounds = factor * max(self.n_rounds, self.tuning_length) + 4 * self.tuning_length
        rounds = float(f"{rounds:.2g}")
        amount = "about" if self.round_trips else "at least"
        return f"Extend it by {amount} this much: run.extend(max_rounds={rounds:.0f})."

    def _table(self) -> Table:
        verdict = "converged" if self.converged else "not converged"
        ladder_rows = [
            ("log Z", with_error(self.log_z, self.log_z_error)),
            ("ladder", f"{len(self.betas)} rungs, barrier Λ = {self.barrier:.2f}"),
            ("round trips", f"{self.round_trips:,} in all, over {self.n_rounds:,} rounds"),
        ]
        return self.target.table(self, f"Tempered run at β = {self.beta:g}: {verdict}", ladder_rows)


@dataclass(frozen=True, eq=False, repr=False)
class Rung(Draws):
    """The draws at one rung of a tempering run."""

    run: TemperedRun
    number: int

    tuning = property(
        lambda self: joined([rows(x.tuning, [self.number]) for x in self.run.ladders])
    )
    max_ess = property(lambda self: self.run.max_ess)  # type: ignore[assignment]
    has_trips = property(lambda self: self.run.has_trips)  # type: ignore[assignment]

    def findings(self) -> Findings:
        own = super().findings()
        # A mode that the last rung lacks may be missing here too.
        return tempered(own._replace(reasons=own.reasons or self.run.proofs()), self.run)

    def stored(self) -> dict[str, Any]:
        return self.run.stored() | {"rung": int(self.number)}

    def _advise(self, factor: float) -> str:
        return f"The whole run should be about {factor:,.0f} times as long; extend it."

    def _table(self) -> Table:
        return self.target.table(self, f"Rung {self.number} at β = {self.beta:g}", [])


def tempered(findings: Findings, run: TemperedRun) -> Findings:
    """Add what the ladder knows to the findings at one of its rungs."""
    reasons, notes, goals = run.ladder_failures(), [], run.settings
    if MIN_ROUND_TRIPS <= run.round_trips < (goals.target_ess or 0):
        reasons.append(
            f"There are {run.round_trips} round trips, and target_ess is {goals.target_ess:,}."
        )
    elif not reasons and run.short_by > 1:
        reasons.append(
            f"The error of log Z is {run.log_z_ratios.error[-1]:.2g}, and should be at most "
            f"{goals.max_log_z_error:g}."
        )
    if divergences := np.sum(run.tuning.get("divergences", 0)):
        notes.append(
            f"HMC diverged {divergences:,} times at the target. Swaps can reach places that it "
            "cannot, so that alone does not fail the run; a reparameterisation would speed it up."
        )
    if run.betas[0] > 0:
        notes.append(
            f"There is no absolute log Z: the ladder starts at beta = {run.betas[0]:g}, and Z is "
            "known only at 0. Start the ladder at 0, or use log_z_ratios."
        )
    short_by = max(run.short_by, 1.01 * (run.unmelted_share > MAX_UNMELTED))
    broken = run.rejection_rates.max() > MAX_REJECTION and not goals.tune_count
    return findings._replace(
        reasons=[*findings.reasons, *reasons],
        notes=[*findings.notes, *notes],
        max_ess=run.max_ess,
        round_trips=run.round_trips,
        if_stuck="start the ladder at beta = 0" if run.betas[0] else "raise sweeps_per_round",
        if_constant=None if run.has_trips else "That needs enough round trips from beta = 0.",
        too_short_by=short_by * (short_by > 1),
        advise=None if broken else findings.advise,
    )


def until_goals(
    run: TemperedRun, target_ess: Any, max_log_z_error: Any, max_rounds: Any, max_seconds: Any
) -> TemperedRun:
    """Follow the stopping rule. Goals that are None stay as they were."""
    goals = run.settings
    if len(run.ladders) < 2:
        raise ValueError(
            "n_ladders is 1; the stopping rule compares ladders, so it needs 2 or more."
        )
    goals = goals._replace(
        target_ess=as_count("target_ess", _first(target_ess, goals.target_ess, MIN_ESS), 100),
        max_log_z_error=as_positive("max_log_z_error", max_log_z_error)
        or goals.max_log_z_error
        or run.target.max_log_z_error,
    )
    if max_rounds is not None:
        max_rounds = as_count("max_rounds", max_rounds, 1 if run.records else 128)
    elif max_seconds is not None:
        max_rounds = 2**30
    with Watch(None, as_positive("max_seconds", max_seconds)) as watch:
        return warned(stopping.until_done(replace(run, settings=goals), max_rounds, watch), 4)


def warned(run: TemperedRun, stacklevel: int = 3) -> TemperedRun:
    """Warn of a run that fails. One of fixed length is only held to its ladder and its log Z."""
    failures = run.reasons if run.settings.target_ess else run.ladder_failures() or run.proofs()
    if failures:
        message = " ".join(["Not converged.", *failures])
        warnings.warn(message, NotConvergedWarning, stacklevel=stacklevel)
    return run


def _first(*values: Any) -> Any:
    return next(value for value in values if value is not None)
