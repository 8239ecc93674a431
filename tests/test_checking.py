"""`check_move` passes right moves, and catches the usual slips."""

import jax
import jax.numpy as jnp
import pytest
from support import flip_one, key, random_model

from hamon import Ising, check_move, sample
from hamon.course import course_model


def sweep_at(factor):
    def sweep(key, model, beta, state):
        for block, own in zip(model.blocks, jax.random.split(key, len(model.blocks))):
            p_up = jax.nn.sigmoid(2 * factor * beta * model.fields(state)[block])
            state = state.at[block].set(2 * jax.random.bernoulli(own, p_up) - 1)
        return state

    return sweep


def prefer_down_spins(hastings):
    def move(key, model, beta, state):
        site_key, accept_key = jax.random.split(key)
        site = jax.random.categorical(site_key, -state)
        new = state.at[site].multiply(-1)
        log_ratio = -2 * beta * state[site] * (model.biases + model.couplings @ state)[site]
        if hastings:
            log_ratio += jax.nn.log_softmax(-new)[site] - jax.nn.log_softmax(-state)[site]
        return jnp.where(jnp.log(jax.random.uniform(accept_key)) < log_ratio, new, state)

    return move


@pytest.mark.parametrize("model", [random_model(0, 5), course_model()], ids=["tiny", "course"])
def test_slips_are_caught_and_their_cures_pass(model):
    for right, wrong in [(sweep_at(1), sweep_at(1.01)), map(prefer_down_spins, (True, False))]:
        assert check_move(key(0), right, model, 0.44).reasons == []
        assert not check_move(key(0), wrong, model, 0.44).passed


@pytest.mark.parametrize(("model", "beta"), [(random_model(1, 4), 0.7), (random_model(2, 4), 4)])
def test_a_right_move_is_rarely_rejected(model, beta):
    # At one in a thousand, two rejections in 40 keys would happen once in a thousand times.
    assert sum(not check_move(key(seed), "gibbs", model, beta).passed for seed in range(40)) < 2


def test_only_the_joint_test_sees_a_fault_that_keeps_all_means_and_pairs():
    def force_parity(key, model, beta, state):
        return state.at[2].set(state[0] * state[1])

    (reason,) = check_move(key(0), force_parity, Ising([0.0] * 3, [], []), 1.0).reasons
    assert "wrong frequencies" in reason


def test_a_move_that_never_moves_fails():
    result = check_move(key(0), lambda key, model, beta, state: state, random_model(0, 5), 0.5)
    assert "never changed" in repr(result)


def test_your_own_move_sees_the_free_spins_of_a_clamped_model():
    assert check_move(key(0), flip_one, random_model(3, 7), 0.8, clamped={0: 1, 4: -1}).passed


def test_a_move_must_return_the_state_alone():
    with pytest.raises(ValueError, match=r"next state alone, an array of shape \(5,\)"):
        sample(key(0), random_model(0, 5), 1.0, move=lambda key, model, beta, state: (state, key))
