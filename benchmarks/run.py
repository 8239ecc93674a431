"""Us and the peers, in turn, in one run.

Name parts to run only those, as in `make bench ONLY="gibbs tempering"`. The environment variable
MATCH, a regular expression, picks among the Gibbs models and the chapters.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path

import jax
import numpy as np
from scipy import signal, stats

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT))  # here `hamon` is ours; the peers' workers do not get this path
os.environ["TQDM_DISABLE"] = "1"

import evidence  # noqa: E402
import features  # noqa: E402
from cases import CASES, glass, random_cases  # noqa: E402
from report import draw_ratios, heading, row  # noqa: E402

import hamon  # noqa: E402

OURS = {"sample", "energy", "sample_states", "nrpt", "diagnose", "solve", "arrays"}
PEERS = ("thrml", "pypi", "dwave")
OLDER_PYTHON = str(ROOT / ".venv/bin/python")  # the course's own environment
TIME_LIMIT = 300


def measure_each(job: str, who: str, data: dict, variants: list, python: str = "") -> list[dict]:
    """Run a worker. A peer that runs out of time or memory gets NaN; we must finish."""
    with tempfile.TemporaryDirectory() as folder:
        file = f"{folder}/input.npz"
        np.savez(file, **data)
        environment = os.environ | {"PYTHONPATH": str(ROOT) if who in OURS else ""}
        command = [python or sys.executable, ROOT / "benchmarks/worker.py", job, who, file]
        options = {"env": environment, "capture_output": True, "check": True, "timeout": TIME_LIMIT}
        try:
            done = subprocess.run([*command, json.dumps(variants)], **options)
        except subprocess.SubprocessError as error:
            if who in OURS or getattr(error, "returncode", -1) > 0:
                raise RuntimeError(error.stderr.decode()) from None
            return [dict.fromkeys(("setup", "first", "warm", "peak", "answer"), np.nan)] * len(
                variants
            )
        answer = {"answer": np.load(file + ".answer.npy")}
        return [result | answer for result in json.loads(done.stdout.splitlines()[-1])]


def measure(job: str, who: str, data: dict, **options: int) -> dict:
    return measure_each(job, who, data, [options])[0]


def as_data(model: hamon.Ising, beta: float) -> dict:
    colours = np.empty(model.n_spins, int)
    for colour, block in enumerate(model.blocks):
        colours[block] = colour
    arrays = {name: getattr(model, name) for name in ("biases", "edges", "weights")}
    return arrays | {"colours": colours, "beta": beta}


def check_draws(name: str, model: hamon.Ising, beta: float, spins: np.ndarray) -> None:
    """Against the exact energy where there is one, and ⟨h (s − tanh βh)⟩ = 0 everywhere."""
    s = np.where(spins[:, -1] > 0, 1.0, -1.0).T
    field = model.biases[:, None] + model.couplings @ s
    residuals = [(field * (s - np.tanh(beta * field))).sum(axis=0)]
    if name.startswith("course"):
        residuals.append(model.energy(spins).mean(axis=1) - hamon.solve(model, beta).energy)
    if name.startswith("torus"):
        truth = hamon.exact.kaufman(round(model.n_spins**0.5), beta).energy
        residuals.append(model.energy(spins).mean(axis=1) - truth)
    assert all(stats.ttest_1samp(x, 0).pvalue > 1e-5 for x in residuals), f"wrong draws: {name}"


def gibbs() -> None:
    ours = [("sample", ""), ("energy", ""), ("sample", OLDER_PYTHON), ("sample_states", "")]
    names = ("`sample`", "with `energy`", "older JAX", "`sample_states`")
    peers = ("THRML", "PyPI hamon", "D-Wave")
    heading("Gibbs: million updates per second", "Model", "Chains", *names, *peers, "Ratio")
    cases = [(name, make, [32, 12, 4, 1]) for name, make in CASES.items()] + random_cases()
    ratios, starts = {}, {}
    for name, make, counts in cases:
        if not re.search(os.getenv("MATCH", ""), name):
            continue
        model, beta = make()
        data, reads = as_data(model, beta), model.n_spins + 2 * len(model.edges)
        variants = [{"chains": n, "sweeps": max(20, int(2e8 / (n * reads)))} for n in counts]
        updates = np.array(
            [x["chains"] * (x["sweeps"] - 1) * model.n_spins / 1e6 for x in variants]
        )
        results = []
        for who, python in [*ours, *((peer, "") for peer in PEERS)]:
            checked = [{"chains": 32, "sweeps": 3, "warmup": 100}] * who.startswith("sample")
            results.append(measure_each("gibbs", who, data, variants + checked, python))
            if checked:
                check_draws(name, model, beta, results[-1].pop()["answer"])
        speeds = np.array([updates / [x["warm"] for x in result] for result in results]).T
        for chains, speed in list(zip(counts, speeds))[::-1]:
            ratios[name, chains] = speed[: len(ours)] / np.nanmax(speed[len(ours) :])
            row(name, chains, *speed, f"{ratios[name, chains][0]:.1f}×")
        firsts = [result[0] for result in (results[0], *results[len(ours) :])]
        starts[name] = [
            f"{r['setup'] + r['first'] - r['warm']:.1f} s, {r['peak']:,.0f} MB" for r in firsts
        ]
    table = np.array(list(ratios.values()))
    for label, values in [("Geometric mean", stats.gmean(table)), ("Least", table.min(axis=0))]:
        row(f"**{label} of the ratios**", "", *(f"{x:.1f}×" for x in values), *[""] * 4)
    draw_ratios({case: values[0] for case, values in ratios.items()}, ROOT / "_build/speed.svg")
    heading(
        "Gibbs, 32 chains: time to import, build and compile; peak memory",
        "Model",
        names[0],
        *peers,
    )
    for name in filter(CASES.__contains__, starts):
        row(name, *starts[name])


def first_draw() -> None:
    heading(
        "Seconds to a first draw in a new process, after importing JAX",
        "Model",
        "`sample`",
        "`sample_states`",
        "THRML",
    )
    for name in ("course model, 20²", "dense, 256"):
        data = as_data(*CASES[name]())
        results = [
            measure("gibbs", who, data, chains=1, sweeps=2)
            for who in ("sample", "sample_states", "thrml")
        ]
        row(name, *(result["setup"] + result["first"] for result in results))


def tempering() -> None:
    columns = ("Rounds/s", "Round trips/s", "Compile (s)", "Peak (MB)", "Ratio")
    heading("Tempering: one ladder of the same 32 rungs", "Model", "Library", *columns)
    glass_3d = glass(hamon.Ising.lattice((8, 8, 8), periodic=True))
    models = {"course model": CASES["course model, 20²"]()[0], "3D ±J, 8³": glass_3d}
    for name, model in models.items():
        tuned = hamon.nrpt(jax.random.key(0), model, 0.8, n_rungs=32)
        data, rounds, baseline = as_data(model, 0.8) | {"betas": tuned.betas}, 20_000, None
        for label, who, python in [
            ("PyPI hamon", "pypi", ""),
            ("`nrpt`", "nrpt", ""),
            ("`nrpt`, older JAX", "nrpt", OLDER_PYTHON),
        ]:
            (r,) = measure_each("tempering", who, data, [{"rounds": rounds, "ladders": 1}], python)
            speed = rounds / r["warm"]
            baseline = baseline or speed
            trips, compiling = r["answer"] / r["warm"], r["first"] - r["warm"]
            row(name, label, speed, trips, compiling, r["peak"], f"{speed / baseline:.1f}×")

    heading(
        "`nrpt` with no settings, to a converged answer",
        "Model",
        "From a cold start (s)",
        "Again (s)",
        "Peak (MB)",
    )
    for name, model in models.items():
        r = measure("converging", "nrpt", as_data(model, 0.8))
        if name == "course model":
            assert abs(r["answer"][0] - hamon.solve(model, 0.8).log_z) < 5 * r["answer"][1]
        row(name, r["setup"] + r["first"], r["warm"], r["peak"])


def compare(label: str, job: str, ours: str, peer: str, data: dict) -> tuple:
    us, them = measure(job, ours, data), measure(job, peer, data)
    row(
        label,
        us["warm"],
        them["warm"],
        f"{them['warm'] / us['warm']:.1f}×",
        us["peak"],
        them["peak"],
    )
    return us["answer"], them["answer"]


def others() -> None:
    heading("Other work", "Work", "Ours (s)", "Peer (s)", "Ratio", "Ours (MB)", "Peer (MB)")
    model, beta = CASES["course model, 20²"]()
    schedule = hamon.SamplingSchedule(500, 10_000)
    spins = hamon.sample(jax.random.key(0), model, beta, schedule, n_chains=4).spins.astype(np.int8)
    noise = np.random.default_rng(0).normal(size=(4, 1000, 1000))
    floats = signal.lfilter([1], [1, -0.5], noise, axis=1)
    for label, draws in [("4 × 10,000 × 400 spins", spins), ("4 × 1,000 × 1,000 floats", floats)]:
        label = f"`diagnose`, {label}, against ArviZ"
        us, them = compare(label, "diagnostics", "diagnose", "arviz", {"draws": draws})
        compared = [0, 1] if draws is spins else [0, 1, 2]  # spins have no upper tail
        np.testing.assert_allclose(us[compared], them[compared], rtol=1e-6)
        assert (us[3] > (1 - 1e-6) * them[3]).all()  # ours also allows for the spread of the chains
    label = "`solve`, course model, against D-Wave"
    np.testing.assert_allclose(*compare(label, "exact", "solve", "dwave", as_data(model, 0.8)))
    large = as_data(*CASES["torus 512²"]())
    compare("Building 512² from arrays, against THRML", "build", "arrays", "thrml", large)
    compare("Building 512² from nodes, against THRML", "build", "sample_states", "thrml", large)


if __name__ == "__main__":
    parts = [gibbs, first_draw, tempering, evidence.posteriors, others, *features.PARTS]
    packages = (
        "jax",
        "numpy",
        "thrml",
        "dwave-samplers",
        "arviz-stats",
        "dynesty",
        "nautilus-sampler",
        "blackjax",
    )
    print(f"{os.cpu_count()} cores;", ", ".join(f"{name} {version(name)}" for name in packages))
    subprocess.run([OLDER_PYTHON, "-c", "import jax; print('older JAX:', jax.__version__)"])
    by_name = {part.__name__: part for part in parts}
    for name in sys.argv[1:] or by_name:
        by_name[name]()
