"""What can be read from the draws of an Ising model."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hamon.diagnostics.holders import Findings
from hamon.diagnostics.r_hat import of_two_state_means
from hamon.diagnostics.selection import subject
from hamon.engine.display import Table, read_only, with_error
from hamon.ising.clamps import Conditional
from hamon.ising.model import Ising


class SpinMembers:
    """The members that a run has if its model is made of spins."""

    model: Any
    records: Any
    traces: Any
    totals: Any
    last: Any
    draws: Any

    @property
    def spins(self) -> NDArray:
        """The draws as int32 ±1, ``(chains, draws, n)``, made from ``up`` when first asked for."""
        self._require_spins("spins")
        return self.draws

    @property
    def up(self) -> NDArray:
        """The draws as they are stored: a bool, one byte, for each spin."""
        self._require_spins("up")
        if "x" not in self.records:
            raise AttributeError("This run has only traces and spin_means; use keep='spins'.")
        return self.records["x"]

    @cached_property
    def magnetization(self) -> NDArray:
        """The mean spin of each draw, ``(chains, draws)``."""
        self._require_spins("magnetization")
        return read_only(self.traces["spin_sum"].astype(float) / self.model.n_spins)

    @property
    def spin_means(self) -> NDArray:
        """Each chain's mean of each spin, ``(chains, n)``."""
        self._require_spins("spin_means")
        ups, count = self.totals or (self.up.sum(axis=1), self.up.shape[1])
        return (2 * ups - count) / count

    @property
    def edge_means(self) -> NDArray:
        """Each chain's mean of sᵢsⱼ, in the order of ``model.edges``: ``(chains, edges)``."""
        up, (i, j) = self.up, self.model.edges.T
        step = max(1, 2**22 // (len(up) * max(1, len(i))))  # bounds the working memory
        parts = (up[:, first : first + step] for first in range(0, up.shape[1], step))
        return 1 - 2 * sum((x.take(i, 2) ^ x.take(j, 2)).sum(axis=1) for x in parts) / up.shape[1]

    @property
    def last_spins(self) -> NDArray:
        """The state at the last draw, ``(chains, n)``; another run can start from it."""
        self._require_spins("last_spins")
        return self.last.astype(np.int32)

    def _require_spins(self, name: str) -> None:
        if not isinstance(self.model, Ising):
            raise AttributeError(f"Only a run of an Ising model has {name}; use run.draws.")


def spin_table(run: Any, title: str, ladder_rows: list | None) -> Table:
    """A tempering run has been judged already, so it can show its errors."""
    chains, draws = run.energy.shape
    rows = [("draws", f"{chains} chains × {draws:,} draws of {run.model.n_spins:,} spins")]
    if ladder_rows is None:
        rows.append(("mean energy", f"{run.energy.mean():.6g}"))
        rows.append(("mean magnetization", f"{run.magnetization.mean():.4f}"))
        return Table(title, rows, ["These means have no error bars yet; run.report gives them."])
    report = run.report
    for name in ("energy", "magnetization"):
        if name in report.names:
            rows.append((f"mean {name}", with_error(*report[name][:2])))
    return Table(title, rows + ladder_rows, [*report.reasons, *report.notes])


def spin_findings(run: Any, conditional: Conditional, one_distribution: bool) -> Findings:
    """Energy, magnetization and every free spin, and what is known about them."""
    model, free, fixed = conditional
    variables = {"energy": run.energy, "magnetization": run.magnetization}
    reasons, notes, r_hats = [], [], {}
    if not one_distribution:
        reasons.append(
            "The chains are clamped to different values, so they sample different distributions. "
            "To judge one of those, run several chains with its clamps."
        )
    elif not (model.biases.any() or model.weights.any()):
        del variables["energy"]
        notes.append("energy was not judged: every state of this model has the same energy.")
    means = run.spin_means[:, free]
    if "x" in run.records:
        variables["spin"] = 2 * (run.up[..., free] if fixed.any() else run.up).view(np.int8) - 1
    else:
        notes.append(
            "The spins were not kept, so only their R-hat was judged. Their ESS was not, and they "
            "were not compared with the scouts' modes."
        )
        if len(means) > 1 and run.totals[1] > 1:
            r_hats["spin"] = of_two_state_means(means, run.totals[1])

    # A state that holds one draw's worth of the mass could have gone unseen.
    unseen = 1 / min(run.max_ess, run.energy.size)
    span = np.abs(model.biases).sum() + np.abs(model.weights).sum()
    gap = min(span, -np.log(min(unseen, 0.5)) / run.beta) if run.beta else span
    floors = {"energy": unseen * gap, "magnetization": unseen * 2 / len(fixed), "spin": unseen * 2}
    if not np.ptp(run.magnetization):
        floors["magnetization"] = unseen * 2
    if miss := run.miss:  # its share is only a lower bound, so allow for twice as much
        shifts = dict(miss.shifts, magnetization=np.sum(miss.shifts.get("spin", 0)) / len(fixed))
        floors = {
            x: np.fmax(floors[x], min(2 * miss.share, 0.5) * np.abs(shifts.get(x, 0)))
            for x in floors
        }
    return Findings(
        variables,
        labels={"spin": model.labels},
        reasons=reasons,
        notes=notes + _constant_spins(run, model, np.abs(means.mean(axis=0)) == 1) * run.has_trips,
        r_hats=r_hats,
        min_errors=floors,
        bounded=True,
        if_stuck="temper with hamon.nrpt" if one_distribution else "clamp the chains alike",
        if_constant="A pinned spin and a trapped one look alike here; try hamon.nrpt.",
    )


def _constant_spins(run: Any, model: Any, constant: NDArray) -> list[str]:
    """Only a bias that outweighs all of a spin's couplings proves that it is pinned."""
    margin = np.abs(model.biases) - abs(model.couplings).sum(axis=1)
    pinned = constant & (2 * run.beta * margin > np.log(run.max_ess))
    verdicts = {
        "It is pinned: its bias outweighs all its couplings.": pinned,
        "That suggests that it is pinned, but does not rule out a mode that nothing found.": (
            constant & ~pinned
        ),
    }
    return [
        f"{subject([f'spin[{label}]' for label in model.labels], spins)[0]} never changed. {text}"
        for text, spins in verdicts.items()
        if spins.any()
    ]
