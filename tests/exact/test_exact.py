import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import logsumexp
from support import (
    SIGNIFICANCE,
    enumerate_probabilities,
    joint_p_value,
    key,
    random_model,
    small_problems,
)

from hamon import Ising, exact, solve
from hamon.course import course_model, course_truth
from hamon.exact import CRITICAL_BETA, transfer


def shuffled(model, seed=0):
    order = np.random.default_rng(seed).permutation(model.n_spins)
    return Ising(model.biases[order.argsort()], order[model.edges], model.weights)


@settings(max_examples=60)
@given(small_problems(), st.sampled_from([0, 1, 5, 300, 1e6]))
def test_solve_matches_enumeration(problem, factor):
    model, beta, clamped = problem
    beta *= factor
    states = exact.all_states(model.n_spins)
    states = states[(states[:, list(clamped)] == list(clamped.values())).all(axis=1)]
    energies = model.energy(states)
    log_z = logsumexp(-beta * energies)
    p = np.exp(-beta * energies - log_z)
    truth = solve(model, beta, clamped=clamped)
    assert truth.log_z == pytest.approx(log_z, rel=1e-12, abs=1e-12)
    assert exact.log_partition(model, beta, clamped=clamped) == pytest.approx(truth.log_z)
    assert truth.energy == pytest.approx(p @ energies, abs=1e-7)
    np.testing.assert_allclose(truth.spin_means, p @ states, atol=1e-7)
    assert truth.magnetization == pytest.approx(truth.spin_means.mean())


@settings(max_examples=15)
@given(small_problems())
def test_draws_follow_the_joint_distribution(problem):
    model, beta, clamped = problem
    draws = solve(model, beta, clamped=clamped).draw(key(0), 20_000)
    assert joint_p_value(draws, enumerate_probabilities(*problem)) > SIGNIFICANCE


def test_recomputing_tables_changes_nothing(monkeypatch):
    model = random_model(3, 14, 0.4)
    stored = solve(model, 0.7)
    draws = stored.draw(key(0), 50)
    monkeypatch.setattr(transfer, "STORED_ENTRIES", 40)
    np.testing.assert_allclose(solve(model, 0.7).spin_means, stored.spin_means, atol=1e-14)
    np.testing.assert_array_equal(stored.draw(key(0), 50), draws)


@pytest.mark.parametrize(
    ("beta", "log_z", "magnetization"),
    [(0.3, 317.777089, 0.00714), (0.44, 370.853004, 0.08680), (0.8, 611.672491, 0.85210)],
)
def test_the_course_model(beta, log_z, magnetization):
    # The biases are float32 normals, whose last bit differs between processors.
    assert course_model().biases.sum() == pytest.approx(1.495435, abs=1e-5)
    assert course_truth(beta).log_z == pytest.approx(log_z, abs=1e-5)
    assert course_truth(beta).magnetization == pytest.approx(magnetization, abs=1e-5)


def test_magnetization_is_the_derivative_of_log_z():
    model, step = course_model(), 1e-6
    up, down = (
        exact.log_partition(Ising(model.biases + shift, model.edges, model.weights), 0.8)
        for shift in (step, -step)
    )
    slope = (up - down) / (2 * step)
    assert course_truth(0.8).magnetization == pytest.approx(slope / (0.8 * 400), abs=1e-7)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("shape", [(10, 10), (5, 31), (9, 11)])
def test_a_torus_matches_kaufman_whatever_the_labelling(shape, seed):
    model = shuffled(Ising.lattice(shape, periodic=True), seed)
    assert exact.log_partition(model, 0.4) == pytest.approx(exact.kaufman(shape, 0.4).log_z)


def test_the_course_model_is_solved_whatever_the_labelling():
    log_z = exact.log_partition(shuffled(course_model()), 0.3)
    assert log_z == pytest.approx(course_truth(0.3).log_z, rel=1e-12)


@pytest.mark.parametrize(
    "tree", [nx.star_graph(2000), nx.path_graph(3000), nx.balanced_tree(3, 6)], ids=str
)
def test_trees_match_their_closed_form(tree):
    model = shuffled(Ising.from_networkx(tree))
    truth, n_edges = solve(model, 0.7), len(model.edges)
    assert truth.log_z == pytest.approx(np.log(2) + n_edges * np.log(2 * np.cosh(0.7)))
    assert truth.energy == pytest.approx(-n_edges * np.tanh(0.7))


@pytest.mark.parametrize("biases", [[0.4], [0.4, -2.0, 0.0, 900.0]])
def test_uncoupled_spins(biases):
    truth, fields = solve(Ising(biases, [], []), 1.5), 1.5 * np.array(biases)
    np.testing.assert_allclose(truth.spin_means, np.tanh(fields), atol=1e-15)
    assert truth.log_z == pytest.approx(np.logaddexp(fields, -fields).sum())


@pytest.mark.parametrize(
    "model", [Ising.lattice((40, 40)), random_model(0, 40, 1)], ids=["grid", "dense"]
)
def test_wide_models_are_refused(model):
    with pytest.raises(ValueError, match=r"too wide.*nrpt"):
        solve(model, 0.5)


@pytest.mark.parametrize(
    ("length", "log_z", "energy", "heat"),
    [
        (4, 15.521915, -1.565624, 0.783267),
        (16, 238.642257, -1.453065, 1.49870),
        (32, 952.648080, -1.433658, 1.84677),
    ],
)
def test_kaufman_at_the_critical_point(length, log_z, energy, heat):
    truth = exact.kaufman(length, CRITICAL_BETA)
    assert truth.log_z == pytest.approx(log_z, abs=1e-6)
    assert truth.energy / length**2 == pytest.approx(energy, abs=1e-6)
    assert truth.heat_capacity / length**2 == pytest.approx(heat, abs=1e-5)


@pytest.mark.parametrize("shape", [(2, 2), (3, 4), (4, 3)])
@pytest.mark.parametrize("beta", [0, 1e-4, 0.2, CRITICAL_BETA, 0.9, 15, 1e6])
def test_kaufman_matches_enumeration(shape, beta):
    model = Ising.lattice(shape, periodic=True)
    energies, p = model.energy(exact.all_states(model.n_spins)), exact.probabilities(model, beta)
    mean = p @ energies
    expected = (logsumexp(-beta * energies), mean, beta**2 * p @ (energies - mean) ** 2)
    assert exact.kaufman(shape, beta) == pytest.approx(expected, rel=1e-6, abs=1e-6)


@pytest.mark.parametrize("beta", [0, 0.2, 0.42, 0.46, 1.0, 1e6])
def test_onsager_is_the_limit_of_large_tori(beta):
    torus, limit = exact.kaufman(4000, beta), exact.onsager(beta)
    assert limit[:2] == pytest.approx(np.array(torus[:2]) / 4000**2, abs=1e-7)


def test_onsager_magnetization():
    assert exact.onsager(0.44).magnetization == 0
    assert exact.onsager(0.5).magnetization == pytest.approx((1 - np.sinh(1) ** -4) ** 0.125)


def test_transition_matrix_is_stochastic_and_keeps_the_boltzmann_distribution():
    model = random_model(1, 7)
    matrix, p = exact.transition_matrix(model, 0.8), exact.probabilities(model, 0.8)
    np.testing.assert_allclose(matrix.sum(axis=1), 1)
    np.testing.assert_allclose(p @ matrix, p, atol=1e-15)
    with pytest.raises(ValueError, match="limited to 13"):
        exact.transition_matrix(Ising.lattice(14), 1)


@settings(max_examples=15)
@given(small_problems())
def test_edge_means_match_enumeration_even_where_a_weight_is_zero(problem):
    model, beta, clamped = problem
    model = model.replace(weights=model.weights * (np.arange(len(model.edges)) % 3 > 0))
    products = exact.all_states(model.n_spins)[:, model.edges].prod(axis=2)
    expected = enumerate_probabilities(model, beta, clamped) @ products
    np.testing.assert_allclose(solve(model, beta, clamped=clamped).edge_means, expected, atol=1e-12)
