"""How often are the verdicts and error bars wrong, on models that nobody chose?

Usage: python benchmarks/calibration.py SEED [GRAPHS PER FAMILY]
"""

import sys
import warnings
from typing import NamedTuple

import jax
import numpy as np
from families import FAMILIES, problem
from report import heading, row

import hamon

MODELS_PER_GRAPH = 6
MAX_ROUNDS = 40_000
WRONG = 5  # reported errors


class Grade(NamedTuple):
    converged: bool
    misses: list[float]  # in reported errors: energy, magnetization and, if tempered, log Z

    @property
    def verdict(self) -> str:
        if not self.converged:
            return "refused"
        return "right" if np.abs(self.misses).max() <= WRONG else "wrong"


def grade(run, answer) -> Grade:
    estimates = [run.report[name][:2] for name in ("energy", "magnetization")]
    estimates += [(run.log_z, run.log_z_error)] if hasattr(run, "log_z") else []
    exact = (answer.energy, answer.spin_means.mean(), answer.log_z)
    return Grade(
        run.converged, [(x - truth) / error for (x, error), truth in zip(estimates, exact)]
    )


def graded_runs(family, seed: int, graph: int, number: int) -> dict[str, Grade]:
    model, beta, answer = problem(family, seed, graph, number)
    one, other = jax.random.split(jax.random.key(hash((seed, graph, number)) % 2**31))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", hamon.NotConvergedWarning)
        tempered = hamon.nrpt(one, model, beta, max_rounds=MAX_ROUNDS)
    plain = hamon.sample(other, model, beta, hamon.SamplingSchedule(500, 4000))
    return {"nrpt": grade(tempered, answer), "sample": grade(plain, answer)}


def coverage(grades: list[Grade]) -> float:
    """The share of passed runs' 95% intervals that hold the exact value."""
    misses = [miss for one in grades if one.converged for miss in one.misses]
    return np.mean(np.abs(misses) <= 1.96) if misses else np.nan


def summary(name: str, results: list[dict[str, Grade]]) -> None:
    cells = []
    for sampler in ("nrpt", "sample"):
        verdicts = [result[sampler].verdict for result in results]
        cells.append(" / ".join(str(verdicts.count(x)) for x in ("right", "refused", "wrong")))
    grades = [one for result in results for one in result.values()]
    worst = max((np.abs(one.misses).max() for one in grades if one.converged), default=np.nan)
    row(name, *cells, f"{coverage(grades):.1%}", f"{worst:.1f}")


if __name__ == "__main__":
    seed, n_graphs = int(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 7
    columns = ("`nrpt`", "`sample`", "95% intervals that cover", "Worst pass, in errors")
    heading("Right / refused / wrong", "Family", *columns)
    everything = []
    for family in FAMILIES:
        results = []
        for graph, number in np.ndindex(n_graphs, MODELS_PER_GRAPH):
            results.append(graded_runs(family, seed, graph, number))
            if any(one.verdict == "wrong" for one in results[-1].values()):
                print("Wrong:", family.__name__, graph, number, results[-1], file=sys.stderr)
        summary(family.__name__.replace("_", " "), results)
        everything += results
    summary("**All**", everything)
