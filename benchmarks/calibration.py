"""How often are the verdicts and error bars wrong, on models that nobody chose?

Usage: python benchmarks/calibration.py spins SEED [GRAPHS PER FAMILY]
       python benchmarks/calibration.py posteriors SEED [RUNS PER TARGET]
       python benchmarks/calibration.py held_out SEED [RUNS PER TARGET]
"""

import sys
import time
import warnings
from typing import NamedTuple

import jax
import numpy as np
from families import FAMILIES, problem
from held_out import HELD_OUT
from report import heading, row

import hamon
from hamon.course import posteriors as known

MODELS_PER_GRAPH = 6
MAX_ROUNDS = 40_000
WRONG = 5  # reported errors
COLUMNS = ("95% intervals that cover", "Worst pass, in errors")
POSTERIORS = {
    "eight schools": known.eight_schools,
    "label switching": known.label_switching,
    "unequal modes": known.unequal_modes,
    "egg box": known.egg_box,
    **{f"Gaussian shells, d = {d}": lambda d=d: known.gaussian_shells(d) for d in (2, 10, 30)},
    "regression": known.regression,
    "funnel": known.funnel,
    **{f"Gaussian path, d = {d}": lambda d=d: known.gaussian_path(d) for d in (1, 10, 100)},
}


class Grade(NamedTuple):
    converged: bool
    misses: list[float]  # in reported errors

    @property
    def verdict(self) -> str:
        if not self.converged:
            return "refused"
        return "right" if np.abs(self.misses).max() <= WRONG else "wrong"


def grade(run, answer) -> Grade:
    """Energy, magnetization and, if the run was tempered, log Z."""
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


def summary(name: str, results: list[dict[str, Grade]], *more: float) -> None:
    cells = []
    for sampler in results[0]:
        verdicts = [result[sampler].verdict for result in results]
        cells.append(" / ".join(str(verdicts.count(x)) for x in ("right", "refused", "wrong")))
    grades = [one for result in results for one in result.values()]
    worst = max((np.abs(one.misses).max() for one in grades if one.converged), default=np.nan)
    row(name, *cells, f"{coverage(grades):.1%}", f"{worst:.1f}", *more)


def spins(seed: int, n_graphs: int = 7) -> None:
    heading("Right / refused / wrong", "Family", "`nrpt`", "`sample`", *COLUMNS)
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


def grade_posterior(solved: known.Solved, key) -> Grade:
    """log Z, then each function whose exact mean is known."""
    run = hamon.nrpt(key, solved.posterior)
    also = {f"_{name}": function(run.draws) for name, (function, _) in solved.means.items()}
    report = hamon.diagnose(run, also=also, only=also)
    misses = (report.mean - [exact for _, exact in solved.means.values()]) / report.mcse
    return Grade(run.converged, [(run.log_z - solved.log_z) / run.log_z_error, *misses])


def posteriors(seed: int, n_runs: int = 26, targets: dict = POSTERIORS) -> None:
    warnings.simplefilter("ignore", hamon.NotConvergedWarning)
    heading("Right / refused / wrong", "Target", "`nrpt`", *COLUMNS, "Seconds")
    everything = []
    for name, make in targets.items():
        solved, start = make(), time.perf_counter()
        keys = jax.random.split(jax.random.key(seed), 1 if "10,000" in name else n_runs)
        results = [{"nrpt": grade_posterior(solved, key)} for key in keys]
        summary(name, results, (time.perf_counter() - start) / len(keys))
        everything += results
    summary("**All**", everything, np.nan)


def held_out(seed: int, n_runs: int = 10) -> None:
    posteriors(seed, n_runs, HELD_OUT)


if __name__ == "__main__":
    part = {"spins": spins, "posteriors": posteriors, "held_out": held_out}[sys.argv[1]]
    part(*map(int, sys.argv[2:]))
