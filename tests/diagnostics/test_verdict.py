"""Inputs that fool other libraries must not fool `diagnose`."""

import tracemalloc

import numpy as np
import pytest
import xarray
from support import Z, ar1, key

from hamon import Ising, SamplingSchedule, diagnose, sample
from hamon import diagnostics as d
from hamon.course import course_model, course_truth

GOOD, NOISE = ar1(0, (4, 1000), seed=1), ar1(0, (4, 1000), seed=2)
generator = np.random.default_rng(3)


def per_chain(*values):
    return np.array(values, float)[:, None]


def beside_good(column):
    return diagnose(np.stack([GOOD, column], axis=-1))


@pytest.mark.parametrize(
    ("column", "words"),
    [
        (np.full((4, 1000), 0.1), "ignore="),
        (per_chain(1, 1, -1, -1) + 0 * NOISE, "R-hat = inf"),
        (per_chain(1, 1, 0, 1) * NOISE, "Chain 2 is frozen"),
        (per_chain(5, 5, -5, -5) + NOISE, "disagree"),
        (per_chain(1, 1, 1, 0.1) * NOISE, "disagree"),
        (per_chain(0, 0, 0, 5) + generator.standard_cauchy((4, 1000)), "disagree"),
        (np.linspace(0, 3, 1000) + NOISE, "disagree"),
        (ar1(0.99, (4, 1000)), "too few independent draws"),
        (NOISE[[0, 0, 0, 0]], "own key"),
    ],
)
def test_a_bad_column_is_named_beside_a_good_one(column, words):
    report = beside_good(column)
    assert not report.converged
    assert any(words in reason for reason in report.reasons)
    assert all("x[1]" in reason or "times as long" in reason for reason in report.reasons)
    assert report["x[0]"] == diagnose(GOOD)["x"]


def test_the_numbers_for_degenerate_columns():
    assert np.isnan(beside_good(np.full((4, 1000), 0.1))["x[1]"][1:]).all()
    modes = per_chain(5, 5, -5, -5) + NOISE
    assert max(d.effective_sample_size(modes), d.bulk_ess(modes)) < 10


@pytest.mark.parametrize(
    "column",
    [
        NOISE > 0,
        generator.permuted(np.tile([0, 1], (4, 500)), axis=1),
        NOISE > -2,
        generator.poisson(0.3, (4, 1000)),
        generator.binomial(2, 0.5, (4, 1000)),
        generator.binomial(2, 0.99, (4, 1000)),
    ],
)
def test_independent_discrete_draws_pass(column):
    report = beside_good(column)
    assert report.converged, report.reasons
    assert np.isfinite(report["x[1]"]).all()
    assert diagnose(column)["x"] == pytest.approx(report["x[1]"])


@pytest.mark.parametrize(("scale", "shift"), [(1e-12, 0), (1, 1e9), (1e12, 0)])
def test_scale_and_shift_change_nothing(scale, shift):
    plain, moved = diagnose(NOISE)["x"], diagnose(scale * NOISE + shift)["x"]
    assert moved[2:] == pytest.approx(plain[2:], rel=1e-5)
    assert moved.mcse / scale == pytest.approx(plain.mcse, rel=1e-5)


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_a_non_finite_draw_is_refused_by_position(value):
    column = NOISE.copy()
    column[2, 17] = value
    with pytest.raises(ValueError, match="chain 2, draw 17, variable 1"):
        beside_good(column)


@pytest.mark.parametrize("shape", [(64, 3), (2, 4), (4, 1), (1, 1), (4, 2)])
def test_short_chains(shape):
    assert "too short" in diagnose(ar1(0, shape)).reasons[0]
    assert "too short" in diagnose(ar1(0, shape) > 0).reasons[0]


@pytest.mark.parametrize(("n_walkers", "n_steps"), [(4, 1000), (32, 1000), (100, 300), (300, 100)])
def test_swapped_axes_never_pass_a_stuck_run(n_walkers, n_steps):
    stuck = ar1(0, (n_walkers, n_steps, 2))
    stuck[:: min(n_walkers, 10)] += 5
    report = diagnose(stuck.swapaxes(0, 1))
    assert not report.converged
    assert "swapped" in " ".join(report.reasons)


def test_one_chain_gets_numbers_but_no_pass():
    report = diagnose(GOOD[0])
    assert np.isfinite(report["x"]).all()
    assert not report.converged
    assert "missed mode" in report.reasons[0]


def test_reasons_stay_short_when_400_variables_fail():
    x = ar1(0, (4, 100, 400)) + 3 * per_chain(0, 0, 0, 1)[..., None]
    x[:2, :, 123] -= 30
    report = diagnose(x)
    assert "x[123] (and 399 more)" in report.reasons[0]
    assert len(repr(report)) < 1200


def test_mappings_with_any_trailing_shape():
    draws = {"mu": GOOD, "w": ar1(0, (4, 1000, 2, 3))}
    dims = ("chain", "draw", "i", "j")
    dataset = xarray.Dataset({name: (dims[: x.ndim], x) for name, x in draws.items()})
    tree = xarray.DataTree.from_dict({"posterior": dataset})
    for holder in (draws, dataset, tree, tree.posterior, dataset.transpose("i", "draw", ...)):
        report = diagnose(holder)
        assert report.names[:3] == ["mu", "w[0, 0]", "w[0, 1]"]
        assert report["w[1, 2]"] == pytest.approx(diagnose(draws["w"][..., 1, 2])["x"])
    with pytest.raises(ValueError, match=r"same \(chains, draws\)"):
        diagnose({"a": GOOD, "b": GOOD[:2]})


def test_summary_is_a_view_of_the_verdict():
    x = ar1(0.5, (4, 1000, 3))
    summary, report = d.summarise_convergence(x), diagnose(x)
    assert summary["converged"]
    assert summary["r_hat_max"] == report.r_hat.max()
    assert summary["ess_min"] == min(report.ess_bulk.min(), report.ess_tail.min())
    assert not d.summarise_convergence(x, min_ess=3000)["converged"]
    assert not d.summarise_convergence(x, max_r_hat=1.0)["converged"]


@pytest.mark.parametrize("keep", ["spins", "traces"])
def test_spins_reveal_modes_that_energy_and_magnetization_hide(keep):
    antiferromagnet = Ising.lattice((12, 12), coupling=-1, periodic=True)
    checkerboard = np.indices((12, 12)).sum(axis=0).ravel() % 2
    run = sample(key(0), antiferromagnet, 0.6, init=[checkerboard, 1 - checkerboard] * 2, keep=keep)
    assert diagnose({"energy": run.energy, "m": run.magnetization}).converged
    assert "disagree about spin[" in " ".join(diagnose(run).reasons)
    assert bool(diagnose(run).notes) == (keep == "traces")


def test_a_run_converts_to_arviz():
    from arviz_base import dict_to_dataset

    run = sample(key(0), Ising.lattice((3, 3)), 0.2)
    data = dict_to_dataset(run.to_dict())
    assert data["spins"].shape == (16, 1000, 9)
    assert diagnose(data)["energy"] == diagnose(run)["energy"]


@pytest.mark.parametrize("beta", [0.3, 0.44, 0.6, 0.8])
def test_calibration_on_the_course_model(beta):
    truth = course_truth(beta).magnetization
    for seed in range(2):
        run = sample(key(seed), course_model(), beta, SamplingSchedule(500, 4000))
        report = diagnose(run)
        m = report["magnetization"]
        assert report.converged or beta > 0.3
        assert not report.converged or abs(m.mean - truth) < Z * m.mcse


def test_a_trapped_chain_is_not_converged_although_its_marginals_have_settled():
    """Two spins of 40 are free, so nothing drifts and the ranks hold; only the entropy objects."""
    chain = np.column_stack([np.ones((1000, 38)), NOISE[:2].T > 0])
    result = d.sample_convergence(chain)
    assert result.drifts[-1] < 0.01
    assert result.rank_stability == 1
    assert result.status == "NEED_MORE"


def test_working_memory_does_not_grow_with_the_variables():
    def peak(n_variables):
        x = np.random.default_rng(0).normal(size=(4, 1000, n_variables))
        tracemalloc.start()
        diagnose(x)
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    assert peak(3000) < 2 * peak(300)


def test_the_limits_are_todays_and_the_old_ones_can_be_asked_for():
    shifted = GOOD + per_chain(0, 0, 0, 0.4)
    assert not diagnose(shifted).converged
    assert not d.summarise_convergence(shifted)["converged"]
    assert d.summarise_convergence(shifted, max_r_hat=1.05, min_ess=100)["converged"]
    assert "over 400" in diagnose(GOOD[:, :70], max_r_hat=2).reasons[0]


@pytest.mark.parametrize("share", [0.01, 0.05])
def test_a_slow_component_shows_in_the_error(share):
    shape = (4, 1000, 1000)
    x = np.sqrt(share) * ar1(0.999, shape, 1) + np.sqrt(1 - share) * ar1(0, shape, 2)
    report = diagnose(x)
    passed = (report.r_hat < 1.01) & (np.minimum(report.ess_bulk, report.ess_tail) > 400)
    assert np.mean(passed & (np.abs(report.mean) > 3 * report.mcse)) < 0.1
    assert np.mean(np.abs(report.mean) > 3 * d.mcse(x)) > 0.1, "the plain MCSE would do"


def test_divergences_fail_a_run_wherever_they_are_kept():
    flags = NOISE > 2.5
    dims, words = ("chain", "draw"), f"diverged {flags.sum()} times"
    groups = {"posterior": {"mu": (dims, GOOD)}, "sample_stats": {"diverging": (dims, flags)}}
    tree = xarray.DataTree.from_dict({name: xarray.Dataset(x) for name, x in groups.items()})
    stan = {"lp__": NOISE, "divergent__": flags, "stepsize__": 0 * NOISE, "mu": GOOD}
    for report in (
        diagnose(tree),
        diagnose(stan),
        diagnose({"mu": GOOD, "diverging": flags}),
        diagnose(GOOD, divergences=flags),
        diagnose(GOOD, divergences=flags.sum()),
    ):
        assert [words in reason for reason in report.reasons] == [True]
    assert diagnose(stan).names == ["lp__", "mu"]
    assert diagnose(GOOD, divergences=0 * flags).converged


@pytest.mark.parametrize(
    ("draws", "heavy"),
    [
        (generator.standard_cauchy((4, 1000)), True),
        (generator.pareto(1.5, (4, 1000)), True),
        (generator.exponential(size=(4, 1000)), False),
        (generator.standard_t(5, (4, 1000)), False),
        (generator.poisson(0.05, (4, 1000)), False),
    ],
)
def test_heavy_tails_get_a_note(draws, heavy):
    report = diagnose(draws)
    assert report.converged
    assert ("Report quantiles" in " ".join(report.notes)) == heavy


@pytest.mark.parametrize("x", [GOOD, GOOD > 0, ar1(0.5, (4, 1000, 30))])
def test_a_chain_given_twice_is_named(x):
    assert "Chains 1 and 3 are the same" in diagnose(x[[0, 1, 2, 1]]).reasons[0]


@pytest.mark.parametrize("chains", [[0], [0, 1, 2, 3]])
def test_warmup_left_in_is_noticed(chains):
    x = 0.1 * ar1(0, (4, 2000))
    x[chains, :15] += np.linspace(40, 1, 15)
    assert diagnose(x).reasons[0].startswith("Warmup was left in: the first 15 draws")
    assert diagnose(x[:, 15:]).converged


def test_stationary_draws_are_not_taken_for_warmup():
    for x in (ar1(0.6, (4, 1000, 2000)), generator.standard_cauchy((4, 1000, 2000))):
        assert not any("Warmup" in reason for reason in diagnose(x).reasons)


def test_only_and_ignore_take_variables_and_entries():
    factor = np.tril(ar1(0, (4, 1000, 2, 2)))
    draws = {"mu": GOOD, "layer": {"L": factor, "lost": NOISE * np.nan}}
    report = diagnose(draws, ignore=["layer.L[0,1]", "layer.lost"])
    assert report.converged
    assert report.notes == ["Left out, and not judged: layer.L[0, 1], layer.lost."]
    np.testing.assert_allclose(
        report["layer.L"].mean, factor.mean(axis=(0, 1))[[0, 1, 1], [0, 0, 1]]
    )
    assert diagnose(draws, ignore="layer").names == diagnose(draws, only="mu").names == ["mu"]
    assert diagnose(draws, only="layer.L[1, 0]")["layer.L[1, 0]"] == report["layer.L[1, 0]"]
    for options, message in [
        ({"only": "nu"}, r"only names \['nu'\]"),
        ({"only": []}, "No variable"),
    ]:
        with pytest.raises(ValueError, match=message):
            diagnose(draws, **options)
