import jax
import jax.numpy as jnp
import numpy as np
import pytest
from support import (
    SIGNIFICANCE,
    Z,
    compilations,
    enumerate_probabilities,
    joint_p_value,
    key,
    random_model,
)

from hamon import Block, SamplingSchedule, SpinNode, sample_states, solve
from hamon.models import IsingEBM, IsingSamplingProgram, hinton_init

NODES = [SpinNode() for _ in range(5)]
EDGES = [(NODES[i], NODES[i + 1]) for i in range(4)] + [(NODES[1], NODES[0])]
BIASES, WEIGHTS = [0.3, -0.2, 0.1, 0.0, 0.5], [0.5, -1.0, 0.7, 1.0, 0.25]
FREE, CLAMPED = [Block([NODES[2], NODES[0]]), Block([NODES[1], NODES[3]])], [Block([NODES[4]])]
INIT = [jnp.array([True, False]), jnp.array([False, True])]


def draws(seed=None, beta=0.7, init=INIT, weights=WEIGHTS, schedule=(0, 40, 2), clamp=([False],)):
    program = IsingSamplingProgram(IsingEBM(NODES, EDGES, BIASES, weights, beta), FREE, CLAMPED)
    seed = key(0) if seed is None else seed
    observed = [Block(NODES), Block([NODES[4], NODES[0]])]
    return sample_states(seed, program, SamplingSchedule(*schedule), init, clamp, observed)


def test_shapes_column_order_and_draw_zero():
    whole, part = draws()
    assert isinstance(whole, jax.Array)
    assert (whole.shape, whole.dtype) == ((40, 5), bool)
    assert whole[0].tolist() == [False, False, True, True, False]
    np.testing.assert_array_equal(part, whole[:, [4, 0]])
    assert not part[:, 0].any()
    np.testing.assert_array_equal(draws(schedule=(10, 5, 4))[0], whole[5:15:2])


def test_two_coupled_spins_need_separate_blocks():
    a, b = SpinNode(), SpinNode()
    ebm = IsingEBM([a, b], [(a, b)], [0, 0], [1], 1.0)
    with pytest.raises(ValueError, match=r"nodes\[0\] and nodes\[1\].*separate blocks"):
        IsingSamplingProgram(ebm, [Block([a, b])], [])
    blocks = [Block([a]), Block([b])]
    init = hinton_init(key(0), ebm, blocks, (20_000,))
    program = IsingSamplingProgram(ebm, blocks, [])
    [pair] = sample_states(key(1), program, SamplingSchedule(5, 1), init, [], [Block([a, b])])
    product = np.where(pair[:, 0, 0] == pair[:, 0, 1], 1, -1)
    assert abs(product.mean() - np.tanh(1)) < Z * np.sqrt((1 - np.tanh(1) ** 2) / 20_000)


def test_batched_chains_follow_the_joint_distribution_with_coupled_clamps():
    model, nodes = random_model(4, 6, 1), [SpinNode() for _ in range(6)]
    ebm = IsingEBM(
        nodes, [(nodes[i], nodes[j]) for i, j in model.edges], model.biases, model.weights, 0.4
    )
    free = [Block([nodes[i]]) for i in (5, 0, 3, 2)]
    program = IsingSamplingProgram(ebm, free, [Block([nodes[4], nodes[1]])])
    init = hinton_init(key(0), ebm, free, (100, 200))
    [spins] = sample_states(
        key(1), program, SamplingSchedule(100, 1), init, [[1, -1]], [Block(nodes)]
    )
    assert spins.shape == (100, 200, 1, 6)
    expected = enumerate_probabilities(model, 0.4, {4: 1, 1: -1})
    assert joint_p_value(spins.reshape(-1, 6), expected) > SIGNIFICANCE
    assert solve(ebm.to_ising(), 0.4).log_z == solve(model, 0.4).log_z


def test_jit_and_vmap_give_the_same_draws_as_plain_calls():
    expected = draws()[0]
    np.testing.assert_array_equal(draws(jax.random.PRNGKey(0))[0], expected)
    np.testing.assert_array_equal(jax.jit(draws)()[0], expected)
    traced = jax.jit(draws)(jax.random.PRNGKey(0), jnp.array(0.7), INIT, jnp.array(WEIGHTS))
    np.testing.assert_array_equal(traced[0], expected)

    keys, betas = jax.random.split(key(1), 3), jnp.array([0.1, 0.7, 2.0])
    inits = hinton_init(key(2), IsingEBM(NODES, EDGES, BIASES, WEIGHTS, 1), FREE, (3,))
    batched = jax.vmap(draws)(keys, betas, inits)[0]
    over_beta = jax.vmap(lambda beta: draws(beta=beta))(betas)[0]
    for i in range(3):
        np.testing.assert_array_equal(
            batched[i], draws(keys[i], betas[i], [x[i] for x in inits])[0]
        )
        np.testing.assert_array_equal(over_beta[i], draws(beta=betas[i])[0])


def test_traced_weights_may_come_as_a_list():
    traced = jax.jit(lambda w: draws(weights=[w, *WEIGHTS[1:]]))(WEIGHTS[0])
    np.testing.assert_array_equal(traced[0], draws()[0])


def test_hinton_init_draws_each_spin_from_its_own_bias():
    ebm = IsingEBM(NODES, EDGES, BIASES, WEIGHTS, jnp.array(1.5))
    first, second = hinton_init(key(0), ebm, FREE, (20_000,))
    p = (1 + np.tanh(1.5 * np.array(BIASES)[[2, 0, 1, 3]])) / 2
    assert (
        np.abs(np.hstack([first, second]).mean(axis=0) - p) < Z * np.sqrt(p * (1 - p) / 20_000)
    ).all()
    assert hinton_init(key(0), ebm, FREE, ())[0].shape == (2,)


def test_rebuilding_with_new_values_compiles_nothing():
    draws()
    beta = jnp.array(3.0)
    with compilations() as later:
        draws(beta=beta, weights=-2, schedule=(100, 3000, 1), clamp=[[True]])
        draws(beta=0, schedule=(1, 7, 5))
    assert not later


@pytest.mark.parametrize(
    ("free", "clamped", "message"),
    [
        (FREE, [], r"nodes\[4\].*0 times"),
        (FREE, [Block([NODES[4], NODES[0]])], r"nodes\[0\].*2 times"),
        (FREE, [Block([NODES[4], SpinNode()])], r"clamped_blocks\[0\].*not in the model"),
        (FREE[0], CLAMPED, "list of blocks"),
    ],
)
def test_bad_blocks_are_refused(free, clamped, message):
    with pytest.raises((ValueError, TypeError), match=message):
        IsingSamplingProgram(IsingEBM(NODES, EDGES, BIASES, WEIGHTS, 1), free, clamped)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"clamp": [[True, False]]}, r"\[0\] has shape \(2,\)"),
        ({"clamp": [[10]]}, "is 10"),
        ({"clamp": []}, "0 entries for 1 blocks"),
        ({"init": [INIT[0], [True]]}, r"\[1\] has shape \(1,\)"),
        ({"init": [np.ones((2, 2)), np.ones((3, 2))]}, "leading axes"),
        ({"beta": np.nan}, "beta is nan"),
        ({"weights": [1.0]}, "weights has shape"),
        ({"schedule": (0, 2 * 10**9), "init": [np.ones((999, 2))] * 2}, "GB"),
    ],
)
def test_bad_values_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        draws(**options)


@pytest.mark.parametrize(
    ("nodes", "edges", "message"),
    [
        (NODES, [(NODES[0], SpinNode())], "not in the model"),
        (NODES, [(NODES[0], NODES[0])], "to itself"),
        (NODES, [NODES[:3]], "pair of nodes"),
        (NODES[:4] + NODES[:1], [], "twice"),
        (NODES[:4], [], "biases has shape"),
    ],
)
def test_bad_graphs_are_refused(nodes, edges, message):
    with pytest.raises(ValueError, match=message):
        IsingEBM(nodes, edges, BIASES, 1.0, 1.0)
