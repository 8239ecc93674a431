"""What `sample` promises about schedules, starts, memory and compiling."""

from functools import partial

import jax
import numpy as np
import pytest
from support import compilations, key, output_of, random_model, t_limit, z_scores

import hamon
from hamon import Ising, SamplingSchedule, sample
from hamon.engine import driver

MODEL = Ising.lattice((4, 6), field=np.linspace(-0.5, 0.5, 24))


@pytest.mark.parametrize("move", ["gibbs", "swendsen_wang"])
def test_a_schedule_only_chooses_sweeps_of_one_chain(move, monkeypatch):
    whole = sample(key(0), MODEL, 0.4, SamplingSchedule(0, 3000), move=move)
    monkeypatch.setattr(driver, "CHUNK_WORK", 10**6)  # warmup and gaps now span several chunks
    for n_warmup, n_samples, gap in [(1, 1, 1), (1100, 1500, 1), (7, 300, 9), (0, 3, 1400)]:
        run = sample(key(0), MODEL, 0.4, SamplingSchedule(n_warmup, n_samples, gap), move=move)
        np.testing.assert_array_equal(run.spins, whole.spins[:, n_warmup::gap][:, :n_samples])


def test_keys_matter_and_legacy_keys_work():
    first = sample(key(0), MODEL, 0.2).spins
    np.testing.assert_array_equal(sample(jax.random.PRNGKey(0), MODEL, 0.2).spins, first)
    assert (sample(key(1), MODEL, 0.2).spins != first).any()
    assert len(np.unique(first, axis=0)) == 16


@pytest.mark.parametrize("keep", ["spins", "traces"])
@pytest.mark.parametrize("clamped", [None, {3: -1, 20: 1}])
def test_extending_equals_asking_at_once(keep, clamped):
    whole = sample(key(0), MODEL, 0.4, SamplingSchedule(10, 1300, 2), clamped=clamped)
    run = sample(key(0), MODEL, 0.4, SamplingSchedule(10, 50, 2), clamped=clamped, keep=keep)
    run = run.extend(1200).extend(50)
    assert run.schedule == whole.schedule
    for name in ("energy", "magnetization", "spin_means", "last_spins"):
        np.testing.assert_array_equal(getattr(run, name), getattr(whole, name))
    np.testing.assert_allclose(whole.energy, MODEL.energy(whole.spins), atol=1e-4)
    np.testing.assert_allclose(whole.magnetization, whole.spins.mean(axis=2))
    np.testing.assert_array_equal(whole.last_spins, whole.spins[:, -1])
    assert hasattr(run, "spins") == (keep == "spins")


@pytest.mark.parametrize("shape", [(48, 48), (47, 47)])
def test_sharing_chains_among_cores_changes_no_chain(shape):
    model, schedule = Ising.lattice(shape, periodic=True), SamplingSchedule(3, 5)
    many, one = (sample(key(0), model, 0.4, schedule, n_chains=n, init="up") for n in (16, 1))
    np.testing.assert_array_equal(many.spins[0], one.spins[0])
    np.testing.assert_array_equal(many.energy, model.energy(many.spins))
    np.testing.assert_array_equal(many.last_spins, many.spins[:, -1])
    assert len(np.unique(many.last_spins, axis=0)) == 16


@pytest.mark.parametrize("model", [MODEL, random_model(0, 30)], ids=["lattice", "irregular"])
def test_no_chain_depends_on_how_many_there_are(model):
    """These counts run as single chains, as one padded group, and as several."""
    runs = [
        sample(key(0), model, 0.2, SamplingSchedule(3, 21), n_chains=n, init="up")
        for n in (3, 13, 41)
    ]
    for run, n_chains in zip(runs, (3, 13, 41)):
        np.testing.assert_array_equal(run.spins, runs[-1].spins[:n_chains])
        np.testing.assert_array_equal(run.last_spins, run.spins[:, -1])
        np.testing.assert_allclose(run.energy, model.energy(run.spins), atol=1e-4)


def test_starts():
    def first(**options):
        return sample(key(0), MODEL, 0.4, SamplingSchedule(0, 1), **options).spins[:, 0]

    assert first()[:2].mean(axis=1).tolist() == [1, -1]
    assert (np.abs(first()[2:12].mean(axis=1)) < 1).all()
    assert MODEL.energy(first()[12:]).min() == pytest.approx(hamon.solve(MODEL, 100).energy)
    assert (first(init="up") == 1).all()
    assert (first(init="down") == -1).all()
    given = first(init="random")
    for encoded in (given, given > 0, (given > 0).astype(float).tolist()):
        np.testing.assert_array_equal(first(init=encoded), given)
    assert (first(init=given[3]) == given[3]).all()


def test_chains_on_shared_random_numbers_stay_ordered_and_meet():
    up, down = (
        sample(key(0), MODEL, 0.3, SamplingSchedule(0, 500), init=i) for i in ("up", "down")
    )
    assert (up.spins >= down.spins).all()
    np.testing.assert_array_equal(up.last_spins, down.last_spins)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"beta": np.nan}, "beta is nan"),
        ({"beta": np.inf}, "beta is inf"),
        ({"beta": -1}, "beta is -1"),
        ({"beta": [1, 2]}, "beta has shape"),
        ({"key": 0}, r"jax.random.key\(0\)"),
        ({"model": None}, "hamon.Ising"),
        ({"schedule": 100}, "SamplingSchedule"),
        ({"n_chains": 0}, "n_chains is 0"),
        ({"move": "wolff"}, "'gibbs', 'swendsen_wang'"),
        ({"keep": "all"}, "keep is 'all'"),
        ({"init": "hot"}, "init is 'hot'"),
        ({"init": [1] * 23}, r"init has shape \(23,\)"),
        ({"init": [1] * 23 + [10]}, r"init\[23\] is 10"),
        ({"init": np.ones((3, 24)), "n_chains": 4}, "one per chain"),
        ({"clamped": {0: 10}}, r"clamped\[0\] is 10"),
        ({"clamped": {-1: 1}}, "spin -1"),
        ({"clamped": [1, -1]}, "pass a dict"),
        ({"clamped": dict.fromkeys(range(24), 1)}, "every spin"),
        ({"schedule": SamplingSchedule(0, 10**9), "n_chains": 1000}, r"56,000.0 GB.*keep='traces'"),
    ],
)
def test_bad_requests_are_refused(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        sample(**{"key": key(0), "model": MODEL, "beta": 0.4, **options})


@pytest.mark.parametrize(
    ("counts", "message"),
    [
        ((-1, 1, 1), "n_warmup is -1"),
        ((0, 0, 1), "n_samples is 0"),
        ((0, 1, 0), "steps_per_sample is 0"),
        ((0, 2.5, 1), "n_samples is 2.5"),
        ((0, "9", 1), "n_samples is '9'"),
        ((2**31, 1, 1), "shorter chains"),
    ],
)
def test_bad_schedules_are_refused(counts, message):
    with pytest.raises((ValueError, TypeError), match=message):
        SamplingSchedule(*counts)


def test_schedules_take_any_whole_number():
    assert SamplingSchedule(1e3, np.int64(5), jax.numpy.array(2)) == SamplingSchedule(1000, 5, 2)


def test_sample_under_jit_says_what_to_do():
    with pytest.raises(TypeError, match="sample_states"):
        jax.jit(lambda k: sample(k, MODEL, 0.4).energy)(key(0))


@pytest.mark.parametrize("move", ["gibbs", "swendsen_wang"])
def test_only_the_first_call_compiles(move):
    with compilations() as first:
        sample(key(0), Ising.lattice((3, 11)), 0.4, move=move)
    with compilations() as later:
        for beta, weight, schedule in [
            (0, 0.0, (0, 1)),
            (2, -1.5, (50, 2500)),
            (0.1, 3, (9, 7, 30)),
        ]:
            model = Ising.lattice((3, 11), coupling=weight, field=weight)
            sample(key(1), model, beta, SamplingSchedule(*schedule), move=move).extend(3)
    assert first
    assert not later


DIGESTS = """
model = hamon.Ising.lattice((4, 6), field=0.25)
for move in ("gibbs", "swendsen_wang"):
    run = hamon.sample(jax.random.key(0), model, 0.4, move=move, init="up").extend(100)
    print(__import__("zlib").crc32(run.spins.tobytes() + run.energy.tobytes()))
print(hamon.nrpt(jax.random.key(0), model, 0.4).magnetization.sum())
"""


def test_two_devices_and_64_bit_mode_give_the_same_draws(capsys):
    exec(DIGESTS, {"jax": jax, "hamon": hamon})
    expected = capsys.readouterr().out.split()
    sharded = """
groups = hamon.engine.groups.share(run.target.pack, run.last_spins, run.seeds, 24, 1)
assert [len(group.state.devices()) for group in groups] == [2]
ladders = [hamon.engine.groups.on_own_device(run.seeds, i).device for i in range(4)]
assert ladders == 2 * jax.devices()
"""
    strict = {"JAX_NUMPY_RANK_PROMOTION": "raise", "JAX_NUMPY_DTYPE_PROMOTION": "strict"}
    assert output_of(DIGESTS + sharded, JAX_NUM_CPU_DEVICES="2").split() == expected
    assert output_of(DIGESTS, JAX_ENABLE_X64="1").split() == expected
    assert output_of(DIGESTS, **strict).split() == expected


def test_spins_multiply_without_overflow_and_are_stored_in_a_byte():
    model = Ising([0.0, 0.0], [(0, 1)], 1.0)
    truth, run = hamon.solve(model, 0.5), sample(key(0), model, 0.5)
    for s in (truth.draw(key(0), 40_000), run.spins[0], hamon.nrpt(key(0), model, 0.5).spins[0]):
        assert (s.T @ s)[0, 0] == len(s)
    assert run.spins.dtype == run.last_spins.dtype == hamon.exact.all_states(2).dtype == np.int32
    assert run.up.dtype == bool
    np.testing.assert_array_equal(run.up, run.spins > 0)


@pytest.mark.parametrize("move", ["gibbs", "swendsen_wang"])
def test_each_chain_can_have_its_own_clamps(move):
    first = np.repeat([True, False], 32)
    run = sample(key(0), MODEL, 0.5, clamped={0: first, 9: 1}, move=move)
    np.testing.assert_allclose(run.energy, MODEL.energy(run.spins), atol=1e-4)
    for own, value in [(first, 1), (~first, -1)]:
        truth = hamon.solve(MODEL, 0.5, clamped={0: value, 9: 1})
        assert (run.spins[own][..., [0, 9]] == [value, 1]).all()
        z = z_scores(run.edge_means[own], truth.edge_means)
        assert np.abs(z).max() < t_limit(32, len(z))
    assert "clamped to different values" in run.reasons[0]
    for function in (hamon.solve, partial(hamon.nrpt, key(0))):
        with pytest.raises(ValueError, match="only sample"):
            function(MODEL, 0.5, clamped={0: first})
    with pytest.raises(ValueError, match="one per chain"):
        sample(key(0), MODEL, 0.5, clamped={0: first}, n_chains=3)


def test_many_short_chains_of_our_own_are_judged_as_given():
    run = sample(key(0), MODEL, 0.1, SamplingSchedule(50, 100, 3), n_chains=512)
    assert run.reasons == []
