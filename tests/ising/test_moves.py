"""Every move against exact answers, on every way of laying a model out."""

import jax.numpy as jnp
import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from scipy import sparse, stats
from support import (
    SIGNIFICANCE,
    joint_p_value,
    key,
    random_model,
    small_problems,
    t_limit,
    z_scores,
)

from hamon import Ising, SamplingSchedule, check_move, exact, sample, solve
from hamon.course import course_model, course_truth
from hamon.engine import streams, xla
from hamon.ising import clusters, components, gibbs
from hamon.ising.layout import arrange, layout_of
from hamon.ising.target import MOVES


@pytest.mark.parametrize("move", MOVES)
@settings(max_examples=8)
@given(small_problems())
def test_moves_keep_the_joint_distribution(move, problem):
    model, beta, clamped = problem
    assert check_move(key(0), move, model, beta, clamped=clamped).reasons == []


@pytest.mark.parametrize("move", MOVES)
def test_moves_keep_the_joint_distribution_with_mixed_signs_biases_and_clamps(move):
    assert check_move(key(0), move, random_model(5, 8), 0.6, clamped={2: 1, 5: -1}).passed


def test_broken_moves_fail_that_test(monkeypatch):
    model = random_model(5, 6)
    one_block = arrange(model.edges, 6, [np.arange(6)]).filled(model.biases, model.weights)

    def all_at_once(layout, beta, spins, stream):
        moved = spins[layout.slot][one_block.spin]
        return gibbs.sweep(one_block, beta, moved, stream)[one_block.slot][layout.spin]

    def too_cold(layout, beta, spins, stream):
        return clusters.swendsen_wang(layout, 1.1 * beta, spins, stream)

    for broken in (all_at_once, too_cold):
        monkeypatch.setitem(MOVES, broken.__name__, (broken, 1))
        assert not check_move(key(0), broken.__name__, model, 0.6).passed


def test_one_sweep_follows_the_exact_transition_matrix():
    model, start = random_model(2, 6), np.array([1, -1, -1, 1, 1, -1])
    run = sample(key(0), model, 0.5, SamplingSchedule(1, 1), n_chains=40_000, init=start)
    row = exact.transition_matrix(model, 0.5)[exact.state_index(start)]
    assert joint_p_value(run.spins[:, 0], row) > SIGNIFICANCE


GRAPHS = {
    "odd torus": lambda: nx.grid_2d_graph(7, 9, periodic=True),
    "3D torus": lambda: nx.grid_graph((4, 6, 8), periodic=True),
    "hubs": lambda: nx.barabasi_albert_graph(1500, 2, seed=0),
    "many colours": lambda: nx.gnp_random_graph(400, 0.12, seed=0),
    "clique with a tail": lambda: nx.lollipop_graph(30, 900),
    "dense bipartite": lambda: nx.complete_bipartite_graph(30, 40),
    "isolated spins": lambda: nx.gnm_random_graph(300, 120, seed=0),
}


@pytest.mark.parametrize("name", GRAPHS)
def test_every_layout_sweeps_as_the_definition_says(name):
    """Replay one sweep spin by spin in float64, with the sampler's own random numbers."""
    graph, generator = Ising.from_networkx(GRAPHS[name]()), np.random.default_rng(0)
    biases, weights = (generator.normal(size=len(x)) for x in (graph.biases, graph.edges))
    model = Ising(biases, graph.edges, weights)
    start = generator.choice([-1, 1], (2, model.n_spins))
    run = sample(key(0), model, 0.3, SamplingSchedule(1, 1), init=start)

    layout = layout_of(model)
    stream = streams.bits(streams.chain_seeds(key(0), 2), 0)
    noise = np.asarray(streams.noise(stream, 0, len(layout.spin)))[np.asarray(layout.slot)]
    spins, couplings = start.T.copy(), model.couplings.toarray()
    for i in np.concatenate(model.blocks):
        spins[i] = np.where(np.tanh(0.3 * (biases[i] + couplings[i] @ spins)) > noise[i], 1, -1)
    np.testing.assert_array_equal(run.spins[:, 0], spins.T)
    np.testing.assert_allclose(run.energy, model.energy(run.spins), rtol=1e-5, atol=1e-3)
    np.testing.assert_allclose(run.magnetization, run.spins.mean(axis=2))


@pytest.mark.parametrize("extra", [[], [(0, 1)]])
def test_a_hub_among_leaves_takes_memory_linear_in_the_edges(extra):
    # Hub 0 shares its colour with the 2,000 leaves of hub 1, and the other way round.
    edges = [(leaf % 2, leaf) for leaf in range(2, 4002)] + extra
    stages = layout_of(Ising(np.zeros(4002), edges, 1.0)).stages
    assert sum(stage.weights.size for stage in stages) <= 8 * len(edges)


def test_a_dense_graph_is_one_loop_however_many_colours():
    assert len(layout_of(random_model(0, 200, 1)).stages) == 1


@pytest.mark.parametrize("size", [1, 7, 8, 77, 1000])
def test_column_sums(size):
    x = np.arange(3.0 * size).reshape(size, 3)
    np.testing.assert_array_equal(xla.column_sums(jnp.array(x)), x.sum(axis=0))


@pytest.mark.parametrize(("move", "n_draws"), [("gibbs", 40_000), ("swendsen_wang", 2000)])
@pytest.mark.parametrize("beta", [0.3, 0.44])
def test_long_runs_match_solve_on_the_course_model(move, n_draws, beta):
    schedule, truth = SamplingSchedule(n_draws // 10, n_draws), course_truth(beta)
    run = sample(key(0), course_model(), beta, schedule, n_chains=32, move=move, keep="traces")
    assert abs(z_scores(run.energy.mean(axis=1), truth.energy)) < t_limit(32)
    assert abs(z_scores(run.magnetization.mean(axis=1), truth.magnetization)) < t_limit(32)
    assert np.abs(z_scores(run.spin_means, truth.spin_means)).max() < t_limit(32, 400)


@pytest.mark.parametrize("length", [32, 64])
def test_clusters_match_kaufman_at_the_critical_point(length):
    model, beta = Ising.lattice((length, length), periodic=True), exact.CRITICAL_BETA
    run = sample(
        key(0), model, beta, SamplingSchedule(100, 600), move="swendsen_wang", keep="traces"
    )
    assert abs(z_scores(run.energy.mean(axis=1), exact.kaufman(length, beta).energy)) < t_limit(16)


def test_cluster_roots_match_scipy():
    edges = Ising.lattice((30, 30), periodic=True).edges
    bonded = np.random.default_rng(0).random((len(edges), 3)) < [0.2, 0.5, 1]
    roots = np.asarray(components.find_roots(jnp.array(edges.T), jnp.array(bonded), 900))
    for chain, kept in enumerate(bonded.T):
        graph = sparse.coo_array((np.ones(kept.sum()), edges[kept].T), shape=(900, 900))
        labels = sparse.csgraph.connected_components(graph, directed=False)[1]
        first = np.unique(labels, return_index=True)[1][labels]
        np.testing.assert_array_equal(roots[:, chain], 3 * first + chain)


@pytest.mark.parametrize("move", MOVES)
@pytest.mark.parametrize("biases", [[0.5], [0.5, -1.0, 0.0]])
def test_models_without_edges(move, biases):
    model = Ising(biases, [], [])
    run = sample(key(0), model, 0.8, move=move)
    assert np.abs(z_scores(run.spin_means, solve(model, 0.8).spin_means)).max() < t_limit(16, 3)


@pytest.mark.parametrize("move", MOVES)
def test_extreme_temperatures(move):
    model = Ising([0.5, 0, 0], [(0, 1), (1, 2)], 1.0)
    hot = sample(key(0), model, 0, move=move).spins.reshape(-1, 3)
    assert joint_p_value(hot, np.full(8, 1 / 8)) > SIGNIFICANCE
    assert (sample(key(0), model, 1e6, move=move, init="up").spins == 1).all()


def test_mix_gives_murmur3s_published_values():
    # MurmurHash3_x86_32 of the empty string is its finaliser applied to the seed.
    seeds = jnp.array([0, 1, 0xFFFFFFFF], jnp.uint32)
    assert streams.mix(seeds).tolist() == [0, 0x514E28B7, 0x81F16F39]


@pytest.mark.parametrize(
    "shifts",
    [
        [(0, 1, 0), (0, 2, 0)],
        [(0, 10, 0), (0, 128, 0)],
        [(1, 0, 0), (2, 0, 0)],
        [(0, 0, 1), (1, 1, 0)],
    ],
)
def test_noise_is_jointly_uniform_across_sweeps_sites_and_chains(shifts):
    seeds = streams.chain_seeds(key(0), 9)
    noise = np.array([streams.noise(streams.bits(seeds, t), 0, 2000) for t in range(62)])
    assert np.abs(noise).max() < 1
    cells = ((noise + 1) * 8).astype(int).clip(max=15)
    a, b, c = (cells[t:, i:, k:][:60, :1800, :8] for t, i, k in [(0, 0, 0), *shifts])
    # Overlapping triples are not independent, so use Good's serial statistic: triples less pairs.
    triples, pairs = (
        stats.chisquare(np.bincount(x.ravel()))[0] for x in (256 * a + 16 * b + c, 16 * a + b)
    )
    assert stats.chi2.sf(triples - pairs, 16**3 - 16**2) > SIGNIFICANCE
    assert stats.chisquare(np.bincount(cells.ravel())).pvalue > SIGNIFICANCE
