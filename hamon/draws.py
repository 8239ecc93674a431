"""What every sampler returns."""

import os
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import jax
import numpy as np
from numpy.typing import NDArray

from hamon.diagnostics.holders import Findings
from hamon.diagnostics.report import Report
from hamon.diagnostics.verdict import diagnose
from hamon.engine import archive
from hamon.engine.display import Result, read_only
from hamon.engine.groups import joined
from hamon.engine.inputs import require_memory
from hamon.engine.schedule import SamplingSchedule
from hamon.ising.draws import SpinMembers
from hamon.target import Miss, Points, Target

MAX_ROUNDING = 0.1  # in log-probability


@dataclass(frozen=True, eq=False, repr=False)
class Draws(SpinMembers, Result):
    """What every sampler returns. The arrays are NumPy's, and cannot be changed.

    Attributes:
        beta: the inverse temperature.
        schedule: which steps were recorded.
    """

    beta: float
    schedule: SamplingSchedule
    target: Target
    records: dict[str, Any]  # what the target observed, as (chains, draws, ...)
    totals: tuple | None  # where the draws were not kept: their sum, and how many were summed
    last: Points

    max_ess = np.inf  # no more draws than this count as independent
    has_trips = False

    @property
    def model(self) -> Any:  # type: ignore[override]
        """The model that was sampled."""
        return self.target.model

    @property
    def move(self) -> Any:
        """The name of the move, or your own function."""
        return self.target.move

    @cached_property
    def draws(self) -> Any:  # type: ignore[override]
        """The states, with leading axes ``(chains, draws)``."""
        if "x" not in self.records:
            raise AttributeError("This run has only traces; use keep='spins' or keep='draws'.")
        size = sum(leaf.size for leaf in jax.tree.leaves(self.records["x"]))
        require_memory(4 * size, "These draws", "Use run.up, which takes a quarter of that.")
        return read_only(self.target.draws(self.records["x"]))

    @cached_property
    def traces(self) -> dict[str, NDArray]:
        """The records beside the draws. Some are only worked out when they are first needed."""
        return self.records if "energy" in self.records else self.target.traces(self.records["x"])

    @cached_property
    def energy(self) -> NDArray:
        """The total energy of each draw, ``(chains, draws)``."""
        return read_only(self.traces["energy"].astype(float) + self.target.offset)

    @cached_property
    def report(self) -> Report:
        """``diagnose(run)``."""
        return diagnose(self)

    @property
    def converged(self) -> bool:
        """The verdict of ``diagnose``."""
        return self.report.converged

    @property
    def reasons(self) -> list[str]:
        """Why the run has not converged, and what to do."""
        return self.report.reasons

    @property
    def missed_state(self) -> Any:
        """If the scouts have proved this run wrong, a state in the part it lacks; else None."""
        return self.target.point(self.miss.point) if self.miss and self.miss.proved else None

    def to_dict(self) -> dict[str, NDArray]:
        """The traces, and the draws if they were kept, as ``arviz.dict_to_dataset`` takes them.

        These are bare arrays, with no round trips or scouts. Their errors, from ``diagnose`` or
        from any other library, can therefore be smaller than the run's, which allow for more.
        """
        return self.target.variables(self)

    def save(self, path: str | os.PathLike) -> None:
        """Write everything to one ``.npz`` file at ``path``, for ``hamon.load``."""
        archive.write(path, self.stored())

    def stored(self) -> dict[str, Any]:
        """The contents of that file."""
        return {
            "kind": "draws",
            "beta": self.beta,
            "schedule": vars(self.schedule),
            "target": self.target.stored(),
            "move": self.move if isinstance(self.move, str) else None,
            "records": self.records,
            "totals": self.totals,
            "last": self.last,
        }

    def findings(self) -> Findings:
        """What ``diagnose`` judges, and the failures that only the sampler can see."""
        findings, failures = self.target.findings(self), self.proofs()
        floors = dict(findings.min_errors)
        floors["energy"] = np.hypot(floors.get("energy", 0), self.rounding)
        return findings._replace(
            reasons=[*failures, *findings.reasons],
            min_errors=floors,
            advise=None if failures or findings.reasons else self._advise,
        )

    def proofs(self) -> list[str]:
        """Reasons that no longer run would cure."""
        proofs = []
        if self.miss and self.miss.proved:
            share = np.floor(1000 * min(self.miss.share, 0.999)) / 10
            proofs.append(
                f"The run has missed at least {share:g}% of the probability: a mode that the "
                "scouts found holds that much more than the draws give it. One of its states is "
                f"run.missed_state. {self.target.advice(self, self.miss.point)}"
            )
        if self.is_rounded:
            proofs.append(
                f"Rounding to float32 changes the energy by about {self.rounding:.2g}, which is "
                f"too much at beta = {self.beta:g}. {self.target.if_rounded}"
            )
        return proofs

    @cached_property
    def miss(self) -> Miss | None:
        """The part of the distribution that the scouts find most lacking."""
        return self.target.weigh(self, np.nan)

    @cached_property
    def rounding(self) -> float:
        """The typical error of the recorded energies."""
        return self.target.rounding(self)

    @property
    def is_rounded(self) -> bool:
        """Whether that error is large enough to change the distribution."""
        return self.rounding > MAX_ROUNDING * self._energy_unit()

    def _energy_unit(self) -> float:
        """A plain chain never compares total energies, so theirs need only beat their spread."""
        return max(self.energy.std(), 1 / self.beta) if self.beta else np.inf

    def _advise(self, factor: float) -> str:
        more = (factor - 1) * self.schedule.n_samples
        return f"Run about {factor:,.0f} times as long: run.extend({more:_.0f})."


def appended(run: Draws, records: dict[str, Any], keep_draws: bool) -> dict[str, Any]:
    """The ``records`` and ``totals`` of a run with more records; it may have had none."""
    totals = None
    if not keep_draws:
        records, totals = dict(records), (records["x"], records["energy"].shape[1])
        del records["x"]
        totals = jax.tree.map(np.add, run.totals, totals) if run.totals else totals
    records = joined([run.records, records], axis=1) if run.records else records
    return {"records": records, "totals": totals}
