"""Small models, and the statistics that the tests share."""

import os
import subprocess
import sys
from contextlib import contextmanager
from itertools import combinations

import jax
import numpy as np
from hypothesis import strategies as st
from scipy import stats

from hamon import Ising, exact

key = jax.random.key
SIGNIFICANCE = 1e-5  # a correct sampler fails one χ² test in 100,000
Z = 5  # standard errors


def random_model(seed, n_spins, density=0.6, scale=1.0):
    generator = np.random.default_rng(seed)
    edges = [pair for pair in combinations(range(n_spins), 2) if generator.random() < density]
    biases, weights = generator.normal(size=n_spins) / 2, generator.normal(size=len(edges))
    return Ising(scale * biases, edges, scale * weights)


@st.composite
def small_problems(draw):
    """A model with couplings of both signs, a β, and clamps that leave some spins free."""
    n_spins = draw(st.integers(3, 7))
    model = random_model(draw(st.integers(0, 2**16)), n_spins, draw(st.sampled_from([0.7, 0.4, 1])))
    spins, values = st.integers(0, n_spins - 1), st.sampled_from([-1, 1])
    clamped = draw(st.dictionaries(spins, values, max_size=n_spins - 2))
    return model, draw(st.sampled_from([0.6, 0.2, 1.2])), clamped


def enumerate_probabilities(model, beta, clamped=None):
    """Brute force, sharing no code with the library's clamping."""
    states = exact.all_states(model.n_spins)
    p = exact.probabilities(model, beta)
    for spin, value in (clamped or {}).items():
        p = p * (states[:, spin] == value)
    return p / p.sum()


def joint_p_value(spins, probabilities):
    """χ² of independent states against a joint distribution, pooling the rare states."""
    counts = np.bincount(exact.state_index(spins), minlength=len(probabilities))
    expected = probabilities * len(spins)
    if counts[probabilities == 0].any():
        return 0.0
    rare = expected < 20
    rare[np.where(rare, np.inf, expected).argmin()] = True  # so that the pool is not rare itself
    pooled = [np.append(x[~rare], x[rare].sum()) for x in (counts, expected)]
    return stats.chisquare(*pooled).pvalue


def z_scores(per_chain, truth):
    """Errors of the grand mean, in standard errors from the spread of independent chains."""
    return (per_chain.mean(axis=0) - truth) / stats.sem(per_chain, axis=0)


def t_limit(n_chains, n_comparisons=1):
    """The |z| that a correct sampler exceeds in any of the comparisons with SIGNIFICANCE."""
    return stats.t.isf(SIGNIFICANCE / 2 / n_comparisons, n_chains - 1)


def ar1(phi, shape, seed=0):
    """Stationary AR(1) chains of unit variance, with draws on axis 1."""
    x = np.random.default_rng(seed).normal(size=shape)
    for t in range(1, shape[1]):
        x[:, t] = phi * x[:, t - 1] + np.sqrt(1 - phi**2) * x[:, t]
    return x


@contextmanager
def compilations():
    """A list that gains an entry whenever XLA compiles."""
    seen, listening = [], [True]

    def listen(event, duration, **_):
        if listening and event.endswith("backend_compile_duration"):
            seen.append(event)

    jax.monitoring.register_event_duration_secs_listener(listen)
    yield seen
    listening.clear()


def start_python(code, stderr=subprocess.PIPE, **environment):
    return subprocess.Popen(
        [sys.executable, "-c", f"import jax, hamon\n{code}"],
        env=os.environ | environment,
        stdout=subprocess.PIPE,
        stderr=stderr,
    )


def output_of(code, **environment):
    """What some code prints in a new process."""
    process = start_python(code, **environment)
    try:
        out, errors = process.communicate(timeout=280)
    finally:
        process.kill()
    assert process.returncode == 0, errors.decode()
    return out.decode()


def star(n_leaves, cost):
    """With the hub down the leaves are free. With it up they lock into one deeper state."""
    leaves = np.random.default_rng(0).choice([-1, 1], n_leaves)
    return Ising(np.r_[-cost, leaves], [(0, i + 1) for i in range(n_leaves)], leaves)


def assert_right(run, truth):
    """Converged, with every mean and log Z within Z reported errors, none of which is zero."""
    report = run.report
    assert report.reasons == []
    expected = np.r_[truth.energy, truth.magnetization, truth.spin_means]
    assert (np.abs(report.mean - expected) < Z * report.mcse).all()
    if hasattr(run, "log_z"):
        assert abs(run.log_z - truth.log_z) < Z * run.log_z_error


def assert_same_run(one, other):
    a, b = (jax.tree.flatten(run.stored()) for run in (one, other))
    assert a[1] == b[1]
    for x, y in zip(a[0], b[0]):
        np.testing.assert_array_equal(x, y)


def flip_one(key, model, beta, state):
    """Metropolis, written as a user would."""
    site_key, accept_key = jax.random.split(key)
    new = state.at[jax.random.randint(site_key, (), 0, model.n_spins)].multiply(-1)
    rise = model.energy(new) - model.energy(state)
    return jax.numpy.where(jax.random.exponential(accept_key) > beta * rise, new, state)
