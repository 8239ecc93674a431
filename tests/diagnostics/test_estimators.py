"""The diagnostics' numbers, against ArviZ and closed forms."""

import numpy as np
import pytest
from arviz_stats.base import array_stats as arviz
from scipy import stats
from support import Z, ar1, key

from hamon import Ising, NotConvergedWarning, SamplingSchedule, diagnose, exact, sample
from hamon import diagnostics as d
from hamon.course import course_model

generator = np.random.default_rng(0)
CASES = {
    "sticky": ar1(0.95, (4, 1000, 3)),
    "odd length": ar1(0.5, (3, 333, 3)),
    "alternating": ar1(-0.6, (4, 500, 3)),
    "apart": ar1(0.3, (4, 200, 3)) + np.arange(4)[:, None, None],
    "short": ar1(0.3, (2, 20, 9)),
    "heavy tails": generator.standard_cauchy((4, 600, 3)),
    "ties": np.round(3 * ar1(0.8, (4, 600, 3))),
}


@pytest.mark.parametrize("name", CASES)
def test_estimators_equal_arviz(name):
    x, axes = CASES[name], {"chain_axis": 0, "draw_axis": 1}
    report = diagnose(x)
    for ours, theirs in [
        ([d.gelman_rubin(x)], arviz.rhat(x, method="identity", **axes)),
        ([d.split_r_hat(x)], arviz.rhat(x, method="split", **axes)),
        ([d.effective_sample_size(x)], arviz.ess(x, method="mean", **axes)),
        ([d.bulk_ess(x), report.ess_bulk], arviz.ess(x, method="bulk", **axes)),
        ([d.tail_ess(x), report.ess_tail], arviz.ess(x, method="tail", prob=(0.05, 0.95), **axes)),
        ([d.mcse(x)], arviz.mcse(x, method="mean", **axes)),
        ([d.rank_r_hat(x), report.r_hat], arviz.rhat(x, method="rank", **axes)),
        ([d.folded_r_hat(x)], arviz.rhat(x, method="folded", **axes)),
    ]:
        for values in ours:
            np.testing.assert_allclose(values, theirs, rtol=1e-8)
    assert (report.mcse >= np.maximum(d.mcse(x), stats.sem(x.mean(axis=1))) * (1 - 1e-9)).all()
    for q in (0.1, 0.5, 0.95):
        value, error = d.quantile(x, q)
        np.testing.assert_allclose(value, np.quantile(x, q, axis=(0, 1)))
        np.testing.assert_allclose(error, arviz.mcse(x, method="quantile", prob=q, **axes), 1e-6)


@pytest.mark.parametrize(("n_groups", "draws"), [(2, 50), (8, 4), (4, 20)])
def test_nested_r_hat_equals_arviz(n_groups, draws):
    groups = np.repeat(np.arange(n_groups), 64 // n_groups)
    x = ar1(0.9, (64, draws)) + groups[:, None] / 9
    theirs = arviz.rhat_nested(x, groups, method="identity")
    assert d.nested_r_hat(x, n_groups) == pytest.approx(theirs)
    with pytest.raises(ValueError, match="does not divide"):
        d.nested_r_hat(x, 5)


def assert_calibrated(misses, errors, inflation=1):
    """The mean square of the errors is that of the misses, times ``inflation``."""
    ratio = np.mean(errors**2) / np.mean(misses**2) / inflation
    assert abs(np.log(ratio) / 2) < Z / np.sqrt(2 * len(misses))


def test_quantile_errors_are_calibrated_on_ar1():
    values, errors = d.quantile(ar1(0.8, (4, 2000, 600)), [0.1, 0.5])
    for row, q in enumerate([0.1, 0.5]):
        assert_calibrated(values[row] - stats.norm.ppf(q), errors[row])
    with pytest.raises(ValueError, match="between 0 and 1"):
        d.quantile(ar1(0, (4, 100)), 95)


def test_jackknife_errors_are_calibrated_on_ar1():
    x = ar1(0.8, (4, 2000, 600))
    values, errors = d.jackknife(lambda mean, square: square - mean**2, x, x**2)
    # The larger of an exact error and one from four chains has a mean square of 1.31.
    assert_calibrated(values - 1, errors, inflation=1.31)
    values, errors = d.jackknife(lambda mean: mean, x.reshape(1, -1, 600))
    assert_calibrated(values, errors)


def test_jackknife_is_calibrated_on_kaufmans_heat_capacity():
    torus, schedule = Ising.lattice((8, 8), periodic=True), SamplingSchedule(300, 4000)
    energies = sample(key(0), torus, 0.42, schedule, n_chains=1200, keep="traces").energy
    values, errors = np.transpose(
        [d.jackknife(lambda e, e2: 0.42**2 * (e2 - e**2), x, x**2) for x in np.split(energies, 300)]
    )
    assert_calibrated(values - exact.kaufman(8, 0.42).heat_capacity, errors, inflation=1.31)


@pytest.mark.parametrize("threshold", [0, 1.0, 1.9, -1.9])
def test_the_shortcut_for_two_values_equals_the_general_estimators(threshold):
    x = ar1(0.8, (4, 1001, 5)) > threshold
    report = diagnose(x)
    np.testing.assert_allclose(report.r_hat, d.rank_r_hat(x), rtol=1e-9)
    np.testing.assert_allclose(report.ess_bulk, d.bulk_ess(x), rtol=1e-9)
    np.testing.assert_allclose(report.ess_tail, d.tail_ess(x), rtol=1e-9)


@pytest.mark.parametrize("phi", [0, 0.5, 0.9])
@pytest.mark.parametrize("method", ["geyer", "first_negative"])
def test_integrated_time_of_ar1(phi, method):
    tau = (1 + phi) / (1 - phi)
    # Madras and Sokal: Var(τ) ≈ 2(2W + 1)τ²/N for a window of W lags, here about 3τ.
    error = tau * np.sqrt(2 * (6 * tau + 1) / 200_000)
    assert abs(d.integrated_time(ar1(phi, (4, 50_000)), method) - tau) < Z * error


def test_autocorrelation_equals_the_direct_sum():
    x = ar1(0.7, (3, 50, 2))
    centred = x - x.mean(axis=1, keepdims=True)
    direct = np.array([(centred[:, k:] * centred[:, : 50 - k]).sum(axis=(0, 1)) for k in range(50)])
    np.testing.assert_allclose(d.autocorrelation(x), direct / direct[0], atol=1e-12)
    assert d.autocorrelation(x[0, :, 0], max_lag=5).shape == (6,)


def test_first_negative_follows_its_definition():
    x, taus = ar1(0.7, (3, 400)), []
    for chain in x:
        rho = d.autocorrelation(chain)
        taus.append(1 + 2 * rho[1 : np.argmax(rho < 0)].sum())
    assert d.effective_sample_size(x, "first_negative") == pytest.approx(1200 / np.mean(taus))


def test_blocking_rises_from_the_naive_error_to_the_true_one():
    x = ar1(0.8, (4, 2**15))
    sizes, errors, uncertainties = d.blocking(x)
    assert errors[0] == pytest.approx(x.std(ddof=1) / np.sqrt(x.size))
    long = sizes >= 512
    assert (
        np.abs(errors[long] - np.sqrt(9 / x.size))
        < Z * np.sqrt(9 / x.size) * uncertainties[long] / errors[long]
    ).all()


def test_gelman_rubin_edge_cases():
    assert d.gelman_rubin([[0, 1, 2, 3], [1, 2, 3, 4]]) == pytest.approx(1.024695, abs=1e-6)
    assert np.isnan(d.gelman_rubin([[0, 1, 2, 3]]))
    assert np.isnan(d.gelman_rubin(np.full((4, 1000), 0.1)))
    assert d.gelman_rubin(np.full((2, 1000), [[0.1], [0.7]])) == np.inf


def test_antithetic_chains_get_a_positive_capped_ess():
    assert d.effective_sample_size(ar1(-0.9, (4, 1000))) == pytest.approx(4000 * np.log10(4000))
    assert np.isnan(d.effective_sample_size([[0, 1, 0, 1]] * 2))


def test_detect_warmup_finds_a_decaying_transient():
    transient = 20 * np.exp(-np.arange(2000) / 30)  # sinks into the noise near draw 90
    cuts = [d.detect_warmup(chain + transient) for chain in ar1(0, (21, 2000))]
    assert 60 < np.median(cuts) < 200
    assert d.detect_warmup(np.arange(100)) == 50
    assert d.detect_warmup(np.ones(100)) == 0


def test_detect_warmup_says_when_the_transient_is_unfinished():
    with pytest.warns(NotConvergedWarning, match="unfinished"):
        assert 600 <= d.detect_warmup(ar1(0, (4, 1000)) + 10 * (np.arange(1000) < 600)) < 800


def test_detect_warmup_does_not_cut_rare_events_away():
    assert d.detect_warmup(np.random.default_rng(0).random((4, 1000, 20)) < 0.005) < 50


def encodings(up):
    return up, up.astype(np.uint8), 2.0 * up - 1, (2 * up - 1).tolist()


def test_marginal_entropy():
    up = np.array([[1, 1, 1], [0, 1, 0], [1, 1, 0], [0, 1, 0]], bool)
    for samples in encodings(up):
        assert d.marginal_entropy(samples) == pytest.approx((1 + 0 + 0.811278) / 3)
    assert d.marginal_entropy([[1], [-1]]) == 1.0
    with pytest.raises(ValueError, match="two-state"):
        d.marginal_entropy([[0.5, 1]])


def test_sample_convergence_follows_its_definition():
    up = np.array([[1, 1, 0], [1, 0, 0], [0, 1, 1], [1, 0, 1]], bool)
    for samples in encodings(up):
        result = d.sample_convergence(samples, target_k=2)
        np.testing.assert_allclose(result.drifts, [1 / 6, 5 / 18, 5 / 36])
        assert (result.status, result.rank_stability) == ("NEED_MORE", 1 / 3)


@pytest.mark.parametrize(
    ("n_draws", "status"), [(20_000, "CONVERGED"), (150, "BORDERLINE"), (8, "NEED_MORE")]
)
def test_sample_convergence_statuses(n_draws, status):
    p = np.repeat([0.85, 0.3], [15, 185])
    assert (
        d.sample_convergence(np.random.default_rng(1).random((n_draws, 200)) < p).status == status
    )


def test_frozen_spins_need_other_chains_to_agree():
    frozen = np.ones((1000, 30))
    assert d.sample_convergence(frozen).status == "NEED_MORE"
    assert "frozen" in d.sample_convergence(frozen).reason
    assert d.sample_convergence([frozen, frozen]).status == "CONVERGED"
    assert d.sample_convergence([frozen, -frozen]).status == "NEED_MORE"


def test_energy_balance():
    model = course_model()
    balance = d.energy_balance(model.biases, model.edges, model.weights, beta=0.6)
    figures = (balance.bias_energy_spread, balance.coupling_energy_per_spin, balance.ratio)
    assert figures == pytest.approx((0.7499, 2.2800, 3.0403), abs=1e-4)
    assert balance.regime == "couplings"
    assert d.energy_balance([10, -10], [(0, 1)], [0.01]).regime == "biases"
    assert d.energy_balance([1, 1], [(0, 1)], 1, beta=0).regime == "balanced"
