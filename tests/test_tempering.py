import re
from dataclasses import replace
from functools import partial

import jax
import numpy as np
import pytest
from hypothesis import given, settings
from support import (
    SIGNIFICANCE,
    Z,
    assert_right,
    assert_same_run,
    compilations,
    enumerate_probabilities,
    flip_one,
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
    ladder,
    nrpt,
    solve,
    stages,
    stopping,
    swaps,
)
from hamon.course import course_model, course_truth
from hamon.diagnostics import jackknife
from hamon.engine import watch

TORUS = Ising.lattice((5, 5), periodic=True)
short = pytest.mark.filterwarnings("ignore::hamon.NotConvergedWarning")


@pytest.fixture(scope="module")
def torus_run():
    return nrpt(key(0), TORUS, 1.0)


def target_p_value(model, beta, clamped, **options):
    schedule = SamplingSchedule(500, 1500, 60)  # several round trips between draws
    run = nrpt(key(0), model, beta, schedule, clamped=clamped, n_rungs=5, n_ladders=2, **options)
    np.testing.assert_allclose(run.energy, model.energy(run.spins), atol=1e-4)
    spins = run.spins.reshape(-1, model.n_spins)
    return joint_p_value(spins, enumerate_probabilities(model, beta, clamped))


@settings(max_examples=4)
@given(small_problems())
def test_the_target_rung_follows_the_joint_distribution(problem):
    assert target_p_value(*problem) > SIGNIFICANCE


@pytest.mark.parametrize(
    "options", [{"swap": "stochastic"}, {"sweeps_per_round": 3}, {"move": "swendsen_wang"}]
)
def test_so_it_does_with_every_option(options):
    assert target_p_value(random_model(5, 6), 1.0, {1: -1}, **options) > SIGNIFICANCE


@short
def test_the_move_and_the_number_of_sweeps_are_the_ones_asked_for():
    def after_a_round(beta, **options):
        betas, schedule = [beta - 1e-9, beta], SamplingSchedule(1, 1)
        return nrpt(key(0), TORUS, beta, schedule, betas=betas, n_ladders=20, init="up", **options)

    def rotate(key, model, beta, state):  # puts one more down spin in at each sweep
        return jax.numpy.roll(state, 1).at[0].set(-1)

    for sweeps in (1, 3):
        assert (
            (after_a_round(1, move=rotate, sweeps_per_round=sweeps).spins < 0).sum(2) == sweeps
        ).all()
    # So cold, only a cluster move can turn the whole lattice over.
    assert set(after_a_round(9).magnetization.ravel()) == {1}
    assert set(after_a_round(9, move="swendsen_wang").magnetization.ravel()) == {-1, 1}


@short
def test_a_broken_swap_fails_the_joint_test(monkeypatch):
    right = swaps.communicate

    def too_willing(ladder, replicas, uniforms):
        return right(ladder._replace(betas=0.7 * ladder.betas), replicas, uniforms)

    monkeypatch.setattr(swaps, "communicate", too_willing)
    # A new function, so that the broken round is compiled, and is not reused later.
    loop = stages.LOOPS[False]
    monkeypatch.setitem(stages.LOOPS, False, loop._replace(step=partial(loop.step)))
    assert target_p_value(random_model(5, 6), 1.0, {1: -1}) < SIGNIFICANCE


def test_log_z_and_barrier_of_the_torus(torus_run):
    assert torus_run.converged
    assert abs(torus_run.log_z - 50.701854) < Z * torus_run.log_z_error
    value, error = torus_run.rung_log_z
    truth = [exact.kaufman(5, beta).log_z for beta in torus_run.betas]
    assert (np.abs(value - truth) <= Z * error + 1e-12).all()

    # The sum of rejection rates approaches Λ from below as the ladder gets finer.
    fine = nrpt(key(1), TORUS, 1.0, SamplingSchedule(2000, 4000, 10), n_rungs=64)
    assert fine.barrier == pytest.approx(3.0414, abs=0.03)
    assert fine.local_barrier @ np.diff(fine.betas) == pytest.approx(fine.barrier)
    assert fine.integrated_log_z.value[-1] == pytest.approx(50.701854, abs=0.1)


def test_tuning_doubles_equalises_and_keeps_no_draws(torus_run):
    lengths = [stage.n_rounds for stage in torus_run.history]
    assert lengths == [32 * 2**i for i in range(len(lengths))]
    assert torus_run.schedule.n_warmup > sum(lengths)
    assert 7 <= len(torus_run.betas) <= 12
    assert np.ptp(torus_run.rejection_rates) < 0.2
    assert (np.sort(torus_run.paths, axis=2) == np.arange(len(torus_run.betas))).all()


@short
def test_the_lowest_state_is_tracked_at_every_round():
    model, options = random_model(3, 20), {"betas": [0, 0.05, 0.1], "init": "up"}
    every, last = (
        nrpt(key(0), model, 0.1, SamplingSchedule(*x), **options) for x in [(0, 500), (499, 1)]
    )
    assert every.energies.min() < min(last.energies.min(), every.energies[:, 0].min())
    assert last.lowest_energy == model.energy(last.lowest_spins)
    assert last.lowest_energy == pytest.approx(every.energies.min(), abs=1e-4)


def test_a_fixed_ladder_agrees_with_the_tuned_one(torus_run):
    fixed = nrpt(key(1), TORUS, 1.0, betas=np.linspace(0, 1, 16))
    assert fixed.converged
    np.testing.assert_array_equal(fixed.betas, np.linspace(0, 1, 16))
    assert abs(fixed.log_z - torus_run.log_z) < Z * np.hypot(
        fixed.log_z_error, torus_run.log_z_error
    )


def test_the_scale_of_the_energy_does_not_matter(torus_run):
    small = Ising.lattice((5, 5), coupling=0.001, periodic=True)
    run = nrpt(key(0), small, 1000.0)
    assert run.barrier == pytest.approx(torus_run.barrier, abs=0.15)
    assert abs(run.log_z - 50.701854) < Z * run.log_z_error


def test_log_z_errors_are_neither_too_small_nor_too_large():
    """1,600 ladders give 400 runs of four, and the spread of their misses to 3.5%."""
    betas = np.linspace(0, 1, 12)
    run = nrpt(
        key(0), TORUS, 1.0, SamplingSchedule(200, 1000), betas=betas, n_ladders=1600, keep="traces"
    )
    values, errors = np.array([ladder.bennett(betas, x) for x in np.split(run.energies, 400)]).T[-1]
    misses = values + 25 * np.log(2) - 50.701854
    assert abs(misses.mean()) < Z * misses.std() / np.sqrt(400)
    # The larger of an exact error and one from four ladders has a mean square of 1.31.
    assert abs(np.log(np.mean(errors**2) / misses.var() / 1.31) / 2) < Z / np.sqrt(2 * 399)


def test_the_replicas_show_a_slow_part_of_the_error_of_log_z():
    """Each replica keeps an offset of its own, too small to show in the autocorrelation."""
    generator, betas, misses = np.random.default_rng(0), np.linspace(0, 10, 20), []
    for _ in range(60):
        paths = generator.permuted(np.tile(np.arange(20), (2, 500, 1)), axis=2)
        offsets = np.take_along_axis(generator.normal(0, 0.1, (2, 1, 20)), paths.argsort(axis=2), 2)
        value, error = ladder.bennett(
            betas, generator.normal(-betas, 1, paths.shape) + offsets, paths
        )
        misses.append((value[-1] - 50) / error[-1])
    assert abs(np.log(np.std(misses))) < Z / np.sqrt(2 * 60)


def test_bennett_sees_cold_states_that_the_hotter_rung_misses():
    generator, betas = np.random.default_rng(0), np.array([0.0, 5.5])
    energies = generator.normal(-betas, 1, (4, 2000, 2))  # log Z(β) = β² / 2
    value, error = np.array(ladder.bennett(betas, energies))[:, 1]
    assert abs(value - 5.5**2 / 2) < Z * error < 1
    assert error < ladder.stepping_stones(betas, energies).error[1] / 2


@pytest.mark.parametrize("beta", [0, 8, 1e6])
def test_two_spins_visit_both_modes_equally(beta):
    model = Ising([0, 0], [(0, 1)], 1.0)
    run = nrpt(key(0), model, beta)
    m = run.report["magnetization"]
    assert run.converged
    assert abs(m.mean) < Z * m.mcse
    assert abs(run.log_z - solve(model, beta).log_z) <= Z * run.log_z_error + 1e-12


def test_defaults_are_right_on_the_course_model():
    run, truth = nrpt(key(0), course_model(), 0.8), course_truth(0.8)
    report = diagnose(run)
    assert report.converged
    assert report["magnetization"].mcse <= 0.04
    expected = [truth.energy, truth.magnetization, *truth.spin_means]
    assert (np.abs(report.mean - expected) < Z * report.mcse).all()
    assert abs(run.log_z - truth.log_z) < Z * run.log_z_error


def test_derived_quantities_get_the_same_cap_on_their_error(torus_run):
    report = diagnose(torus_run, also={"twice": 2 * torus_run.magnetization})
    assert report["twice"].mcse == pytest.approx(2 * report["magnetization"].mcse)
    assert report["twice"].mcse >= 2 * torus_run.magnetization.std() / np.sqrt(report.round_trips)
    with pytest.raises(ValueError, match="another name"):
        diagnose(torus_run, also={"energy": torus_run.energy})


def test_clamped_log_z_and_pinned_spins():
    model, clamped = Ising([30, 0, 0.2, 0], [(0, 1), (1, 2), (2, 3)], [0.1, -1, 1]), {3: -1}
    run = nrpt(key(0), model, 1.0, clamped=clamped)
    assert run.converged
    assert "spin[0]" in run.report.notes[0]
    assert "It is pinned" in run.report.notes[0]
    assert abs(run.log_z - solve(model, 1.0, clamped=clamped).log_z) < Z * run.log_z_error


@short
@pytest.mark.parametrize(
    ("n_rounds", "trips"), [(4, 0), (5, 1), (6, 1), (7, 2), (11, 4), (601, 299)]
)
def test_round_trips_when_every_swap_is_accepted(n_rounds, trips):
    # With 3 rungs, replica 0 is on rungs 1, 2, 2, 1, 0 after rounds 1 to 5. From then on
    # some replica completes a trip every second round.
    flat, schedule = Ising([0.0], [], []), SamplingSchedule(0, n_rounds + 1)
    run = nrpt(key(0), flat, 1.0, schedule, betas=[0, 0.5, 1], n_ladders=1)
    assert run.paths[0, :5, 0].tolist() == [0, 1, 2, 2, 1]
    assert run.round_trips == trips
    assert run.predicted_round_trips == n_rounds / 2


@pytest.mark.parametrize("swap", ["deterministic", "stochastic"])
def test_round_trips_match_the_prediction_when_energies_are_fresh(swap):
    free_spins = Ising(np.ones(10), [], [])  # one sweep is an independent draw
    run = nrpt(key(0), free_spins, 1.0, SamplingSchedule(500, 4000, 5), n_rungs=8, swap=swap)
    # Trip times are more regular than a Poisson process's, so this error is an upper bound.
    assert abs(run.round_trips - run.predicted_round_trips) < Z * np.sqrt(run.predicted_round_trips)


def test_three_rungs_are_not_enough():
    with pytest.warns(NotConvergedWarning, match="needs more rungs"):
        run = nrpt(key(0), TORUS, 1.0, SamplingSchedule(100, 2000), betas=[0, 0.5, 1])
    assert "needs more rungs" in run.reasons[0]


def test_a_ladder_that_starts_warm_has_no_absolute_log_z():
    run = nrpt(key(0), TORUS, 1.0, betas=np.linspace(0.1, 1, 12))
    assert np.isnan(run.log_z)
    assert "starts at beta = 0.1" in repr(run)
    value, error = run.log_z_ratios
    assert abs(value[-1] - (50.701854 - exact.kaufman(5, 0.1).log_z)) < Z * error[-1]


def test_a_spent_budget_is_reported():
    with pytest.warns(NotConvergedWarning, match="Extend it"):
        run = nrpt(key(0), TORUS, 1.0, max_rounds=200)
    assert not run.converged
    assert run.schedule.n_steps <= 200
    assert "not converged" in repr(run)


@short
def test_the_one_figure_of_advice_is_enough():
    run = nrpt(key(0), course_model(), 0.8, max_rounds=3000)
    (rounds,) = re.findall(r"max_rounds=(\d+)", " ".join(run.reasons))
    longer = run.extend(max_rounds=int(rounds))
    assert longer.converged
    assert int(rounds) < 20 * longer.schedule.n_steps


def test_a_high_target_ess_is_reached():
    run = nrpt(key(0), Ising([0, 0], [(0, 1)], 1.0), 1.0, target_ess=10_000)
    assert run.converged
    assert min(run.round_trips, run.report.ess_bulk.min()) >= 10_000


@short
@pytest.mark.parametrize("keep", ["draws", "traces", "rungs"])
def test_a_run_that_pauses_equals_one_that_never_stopped(keep):
    model = random_model(1, 12)
    whole = nrpt(key(0), model, 1.5, keep=keep, target_ess=1500)
    run = nrpt(key(0), model, 1.5, keep=keep, max_rounds=130)
    for rounds in (300, 333, 555):
        run = run.extend(max_rounds=rounds)
    assert not run.converged
    assert_same_run(run.extend().extend(target_ess=1500), whole)
    assert whole.converged

    fixed = partial(nrpt, key(0), model, 1.5, keep=keep)
    assert_same_run(
        fixed(SamplingSchedule(300, 7, 2)).extend(93), fixed(SamplingSchedule(300, 100, 2))
    )


@short
def test_max_seconds_stops_a_run_that_can_then_go_on(monkeypatch):
    whole, ticks = nrpt(key(0), TORUS, 1.0), iter(range(10**6))
    with monkeypatch.context() as patch:
        patch.setattr(watch, "monotonic", lambda: next(ticks))
        run = nrpt(key(0), TORUS, 1.0, max_seconds=10)
    assert run.schedule.n_steps < whole.schedule.n_steps
    assert_same_run(run.extend(), whole)


def test_every_rung_gives_its_own_temperature():
    run = nrpt(key(0), TORUS, 1.0, keep="rungs")
    np.testing.assert_array_equal(run.at(-1).spins, run.spins)
    for k, beta in enumerate(run.betas):
        rung, truth = run.at(k), exact.kaufman(5, beta)
        np.testing.assert_array_equal(rung.energy, TORUS.energy(rung.spins))
        np.testing.assert_array_equal(rung.last_spins, rung.spins[:, -1])
        row = diagnose(rung)["energy"]
        assert abs(row.mean - truth.energy) < Z * row.mcse
        variance, error = jackknife(lambda e, e2: e2 - e**2, rung.energy, rung.energy**2)
        assert abs(beta**2 * variance - truth.heat_capacity) <= Z * beta**2 * error
    with pytest.raises(ValueError, match="number of a rung"):
        run.at(99)


def test_traces_alone_give_the_same_means(torus_run):
    run = nrpt(key(0), TORUS, 1.0, torus_run.schedule, keep="traces")
    full = nrpt(key(0), TORUS, 1.0, torus_run.schedule)
    np.testing.assert_array_equal(run.spin_means, full.spin_means)
    np.testing.assert_array_equal(run.magnetization, full.magnetization)
    assert not hasattr(run, "spins")
    with pytest.raises(ValueError, match="keep='rungs'"):
        run.at(0)


def test_a_move_of_your_own_is_tempered():
    model = random_model(2, 8)
    assert_right(nrpt(key(0), model, 1.5, move=flip_one), solve(model, 1.5))


def test_a_stuck_ladder_is_named(torus_run):
    trips = torus_run.records["trips"] * np.array([[1], [1], [0], [1]])
    (failure,) = replace(torus_run, records=torus_run.records | {"trips": trips}).ladder_failures()
    assert failure.startswith("Ladder 2 made no round trip")


@short
def test_tuning_resumes_when_the_ladder_goes_bad():
    tuned = nrpt(key(0), TORUS, 1.0, SamplingSchedule(0, 1), n_rungs=2)  # a dead pair
    run = replace(tuned, settings=tuned.settings._replace(tune_count=True)).extend()
    assert run.converged
    assert run.history[0].rejection_rates[0] > 0.9 > stopping.RETUNE_AT > run.rejection_rates.max()


@pytest.mark.parametrize(
    ("model", "beta"),
    [(Ising([1], [], []), 9), (Ising.from_matrix(1 - np.eye(8), 0.6), 1), (star(12, 11), 10)],
)
def test_rare_states_are_within_errors_that_are_not_zero(model, beta):
    assert_right(nrpt(key(0), model, beta), solve(model, beta))


def test_a_quantity_of_pairs_of_ladders_is_judged(torus_run):
    overlap = (torus_run.spins[::2] * torus_run.spins[1::2]).mean(axis=2)
    row = diagnose(torus_run, also={"q": overlap})["q"]
    assert row.mcse >= overlap.std() / np.sqrt(torus_run.round_trips / 2)


def test_a_constant_of_your_own_gets_no_false_error(torus_run):
    never = torus_run.energy > 0
    report = diagnose(torus_run, also={"never": never})
    assert np.isnan([report["never"].mcse, jackknife(lambda x: x, never).error]).all()
    assert "never never changed" in report.notes[0]


def test_a_name_does_not_change_an_error(torus_run):
    x = 1e-6 * torus_run.magnetization
    report = diagnose(torus_run, also={"a": x, "spin[a]": x})
    assert report["a"] == report["spin[a]"]


@short
def test_the_same_key_gives_the_same_ladders_whatever_the_schedule():
    whole, part = (
        nrpt(key(0), TORUS, 1.0, SamplingSchedule(*counts), betas=np.linspace(0, 1, 9))
        for counts in [(0, 1500), (101, 400, 3)]
    )
    np.testing.assert_array_equal(part.spins, whole.spins[:, 101::3][:, :400])
    np.testing.assert_allclose(whole.energy, TORUS.energy(whole.spins))


@short
def test_sliders_compile_nothing_within_a_width(torus_run):
    seed = jax.random.key(5)
    nrpt(seed, TORUS, 1.0, SamplingSchedule(0, 1), n_rungs=8)
    with compilations() as later:
        nrpt(seed, TORUS, 0.3, SamplingSchedule(10, 20), n_rungs=2, n_ladders=3)
        nrpt(seed, TORUS, 2.0, SamplingSchedule(200, 50, 3), n_rungs=17, swap="stochastic")
        nrpt(seed, TORUS, 0.5, SamplingSchedule(0, 1), betas=[0, 0.1, 0.5], sweeps_per_round=4)
    assert not later


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"betas": [0, 0.5]}, "must end at the target"),
        ({"betas": [0, 0.7, 0.5, 1]}, r"betas\[2\] is 0.5"),
        ({"betas": [0, np.nan, 1]}, r"betas\[1\] is nan"),
        ({"betas": [1, 0.5, 0]}, "reverse it"),
        ({"max_seconds": 0}, "max_seconds is 0"),
        ({"keep": "all"}, "keep is 'all'"),
        ({"betas": [1]}, "two or more"),
        ({"betas": [0, 1], "n_rungs": 2}, "only one"),
        ({"n_rungs": 1}, "n_rungs is 1"),
        ({"n_rungs": 10**6}, "at most 1024"),
        ({"n_ladders": 1}, "n_ladders is 1"),
        ({"n_ladders": 10**10}, "GB"),
        ({"swap": "random"}, "swap is 'random'"),
        ({"schedule": SamplingSchedule(10**6, 10**9)}, "GB"),
        ({"schedule": SamplingSchedule(), "max_rounds": 999}, "max_rounds"),
    ],
)
def test_bad_requests_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        nrpt(key(0), TORUS, 1.0, **options)
