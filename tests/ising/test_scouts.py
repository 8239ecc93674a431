"""Missed modes are found, and are then either sampled or reported."""

import math
from dataclasses import replace

import numpy as np
import pytest
from calibration import coverage, graded_runs
from families import FAMILIES, one_glass, side_by_side
from hypothesis import given, settings
from support import (
    SIGNIFICANCE,
    Z,
    assert_right,
    joint_p_value,
    key,
    random_model,
    small_problems,
    star,
)

from hamon import (
    Ising,
    NotConvergedWarning,
    SamplingSchedule,
    diagnose,
    exact,
    nrpt,
    sample,
    sampling,
    solve,
)
from hamon.course import course_model
from hamon.diagnostics import mcse
from hamon.ising import scouts
from hamon.target import as_target


@settings(max_examples=30)
@given(small_problems())
def test_every_bound_is_below_log_z(problem):
    model, beta, clamped = problem
    bounds = as_target(model, None, clamped).scout(beta).log_z
    assert 0 <= solve(model, beta, clamped=clamped).log_z - bounds.max() + 1e-9 < model.n_spins


def test_the_bound_is_exact_for_free_spins():
    model = Ising([0.3, -2, 0], [], [], offset=4)
    assert scouts.scout(model, 0.7).log_z == pytest.approx([solve(model, 0.7).log_z])


def test_jumps_keep_the_joint_distribution(monkeypatch):
    model, clamped = random_model(4, 7), {2: -1}
    jumping = as_target(model, lambda key, model, beta, state: state, clamped).jumping(
        np.random.default_rng(0).normal(size=(3, 7))
    )
    monkeypatch.setattr(sampling, "as_target", lambda *_: jumping)
    start = solve(model, 0.7, clamped=clamped).draw(key(0), 40_000)
    run = sample(key(1), model, 0.7, SamplingSchedule(20, 1), init=start)
    p = exact.probabilities(model, 0.7) * (exact.all_states(7)[:, 2] == -1)
    assert (run.last_spins != start).any(axis=1).mean() > 0.3
    assert joint_p_value(run.last_spins, p / p.sum()) > SIGNIFICANCE


@pytest.mark.parametrize(("model", "beta"), [(star(14, 13), 10), (star(40, 32), 1.725)])
def test_a_star_is_right_by_default(model, beta):
    assert_right(nrpt(key(0), model, beta), solve(model, beta))


def test_without_jumps_a_star_is_proved_wrong_by_no_more_than_it_is():
    model, beta = star(40, 32), 1.725
    with pytest.warns(NotConvergedWarning, match="has missed at least .* clamp spin 0"):
        run = nrpt(key(0), model, beta, SamplingSchedule(1000, 3000), init="down")
    assert run.round_trips > 200
    assert run.missed_state[0] == 1
    truly = (1 + solve(model, beta).spin_means[0]) / 2
    assert 0.8 * truly < run.miss.share <= truly + 1e-9
    assert "It is pinned" not in " ".join(run.report.notes)


def test_chains_that_all_start_in_the_course_models_rare_mode_are_caught():
    run = sample(key(0), course_model(), 0.8, SamplingSchedule(500, 4000), init="down")
    assert diagnose(run.to_dict(), only="magnetization").converged
    assert run.reasons[0].startswith("The run has missed at least")
    assert run.missed_state.mean() > 0.9


def test_a_large_glass_does_not_hide_a_star():
    model = side_by_side(star(40, 32), one_glass((6, 60), np.random.default_rng(0)))
    assert scouts.scout(model, 1.725).log_z[0] < solve(model, 1.725).log_z - 5
    run = sample(key(0), model, 1.725, init="down")
    assert run.reasons[0].startswith("The run has missed at least")
    assert run.missed_state[0] == 1


def test_a_run_that_is_proved_wrong_stops_early():
    """Pairs that cancel or all line up, which no mean field describes well enough to jump from."""
    matrix = np.triu(np.full((160, 160), 1 / 320), 1)
    matrix[range(0, 160, 2), range(1, 160, 2)] -= 0.21
    model = Ising.from_matrix(matrix)
    with pytest.warns(NotConvergedWarning, match="has missed at least"):
        run = nrpt(key(0), model, 12, max_rounds=10**6, init="random")
    assert run.schedule.n_steps < 20_000
    assert "xtend" not in " ".join(run.reasons)


@pytest.mark.filterwarnings("ignore::hamon.NotConvergedWarning")
def test_a_frozen_start_in_every_ladder_does_not_pass():
    """Each ladder has one locked replica, so they agree, and the others make the round trips."""
    model, beta = star(40, 32), 1.725
    run = nrpt(
        key(0), model, beta, SamplingSchedule(0, 1), betas=np.linspace(0, beta, 16), init="down"
    )
    locked = np.arange(16)[:, None] == 15
    frozen = [
        x._replace(state=np.where(locked, scouts.deep_states(model, 1), x.state))
        for x in run.ladders
    ]
    run = replace(run, ladders=tuple(frozen)).extend(8000)
    assert run.trips_per_ladder.min() > 50
    assert "never been to the hottest rung" in run.ladder_failures()[0]


def test_a_chain_that_starts_in_a_scouted_state_exposes_it():
    run = sample(key(0), star(24, 22), 10, keep="traces")
    assert run.spin_means[:12, 0].max() == -1
    assert run.spin_means[12:, 0].max() == 1


def test_a_small_missed_share_widens_the_errors():
    model = Ising.from_matrix((1 - np.eye(30)) / 30, 0.05)
    run = sample(key(0), model, 2.0, init="up")
    total = 2 * np.arange(31) - 30
    weights = [math.comb(30, k) for k in range(31)] * np.exp(total**2 / 30 + 0.1 * total)
    truth = weights @ total / weights.sum() / 30
    row = run.report["magnetization"]
    assert abs(row.mean - truth) < Z * row.mcse
    assert abs(row.mean - truth) > Z * mcse(run.magnetization)


@pytest.mark.filterwarnings("ignore::hamon.NotConvergedWarning")
@pytest.mark.parametrize("sampler", [sample, nrpt])
def test_energies_that_float32_cannot_carry_are_refused(sampler):
    model = Ising(np.r_[[0.05] * 16, 1e7], Ising.lattice((4, 4)).edges, 1)
    assert "float32" in sampler(key(0), model, 1.0).reasons[0]
    run, truth = sampler(key(0), model, 0.3, clamped={16: 1}), solve(model, 0.3, clamped={16: 1})
    assert run.converged
    assert abs(run.report["energy"].mean - truth.energy) < Z * run.report["energy"].mcse


def test_calibration_on_every_family():
    """A small version of benchmarks/calibration.py."""
    results = [graded_runs(family, 0, 0, number) for family in FAMILIES for number in range(2)]
    grades = [grade for result in results for grade in result.values()]
    verdicts = [grade.verdict for grade in grades]
    assert "wrong" not in verdicts
    assert [result["nrpt"].verdict for result in results].count("right") > len(results) / 2
    assert coverage(grades) > 0.95 - Z * np.sqrt(0.05 * 0.95 / (2 * verdicts.count("right")))
