"""A verdict, and how it prints."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hamon.engine.display import Result, Table

SHOWN = 6  # rows of a printed report


class NotConvergedWarning(UserWarning):
    """A run ended without earning trust."""


class Summary(NamedTuple):
    """One variable's row of a report; or arrays, for the rows of a variable with several."""

    mean: Any
    mcse: Any
    r_hat: Any
    ess_bulk: Any
    ess_tail: Any


@dataclass(frozen=True, eq=False, repr=False)
class Report(Result):
    """A verdict. ``report["mu"]`` gives a variable's numbers, and ``report["mu[2]"]`` an entry's.

    Attributes:
        converged: whether no check failed. No check can see a mode that nothing found.
        reasons: a sentence for each kind of failure, worst first; empty if converged.
        notes: what else to know, such as variables that were left out or have heavy tails.
        names: the variables, in the order of the arrays below.
        mean: the mean over all chains and draws.
        mcse: the Monte Carlo standard error of that mean. It is sd / √ESS, or the standard error
            of the chains' means if that is larger, and a sampler may raise it further.
        r_hat: the rank-normalised split R̂, or the folded one if that is larger.
        ess_bulk: the ESS of the ranks.
        ess_tail: the ESS of the 5% and 95% tails.
        round_trips: their number in a tempering run, and otherwise None.
    """

    converged: bool
    reasons: list[str]
    notes: list[str]
    names: list[str]
    mean: NDArray
    mcse: NDArray
    r_hat: NDArray
    ess_bulk: NDArray
    ess_tail: NDArray
    round_trips: int | None

    def __getitem__(self, name: str) -> Summary:
        columns = [getattr(self, column) for column in Summary._fields]
        if name in self.names:
            return Summary(*(float(column[self.names.index(name)]) for column in columns))
        if rows := [
            i for i, entry in enumerate(self.names) if entry.startswith((f"{name}[", f"{name}."))
        ]:
            return Summary(*(column[rows] for column in columns))
        raise KeyError(f"{name!r} is not in this report, whose names start {self.names[:4]}.")

    def rows(self, at_most: int = SHOWN) -> list[tuple[str, ...]]:
        """As text: a heading, the first two variables, then those with the lowest ESS."""
        shown = list(range(len(self.names)))
        if len(shown) > at_most:
            worst = np.argsort(np.fmin(self.ess_bulk, self.ess_tail)[2:], kind="stable")
            shown = [0, 1, *(worst[: at_most - 2] + 2)]
        rows: list[tuple[str, ...]] = [("", "mean", "MCSE", "R-hat", "bulk ESS", "tail ESS")]
        for name in (self.names[index] for index in shown):
            mean, mcse, r_hat, bulk, tail = self[name]
            rows.append(
                (name, f"{mean:.5g}", f"{mcse:.2g}", f"{r_hat:.3f}", f"{bulk:,.0f}", f"{tail:,.0f}")
            )
        return rows

    def _table(self) -> Table:
        title = "Converged" if self.converged else "Not converged"
        if len(self.names) > SHOWN:
            title += f" ({SHOWN} of {len(self.names):,} variables shown)"
        return Table(title, self.rows(), [*self.reasons, *self.notes])
