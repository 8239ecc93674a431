import numpy as np
import pytest
from support import ar1, key

from hamon import Ising, diagnostics, plots, sample

CHAINS = ar1(0.7, (4, 400))


def test_a_long_trace_keeps_its_spikes():
    chain = np.zeros(100_000)
    chain[54_321] = 9
    assert plots.trace(chain).dataLim.ymax == 9


def test_curves_show_the_diagnostics_own_numbers():
    def curve(ax):
        return ax.lines[0].get_ydata()

    rho = diagnostics.autocorrelation(CHAINS, 20)
    np.testing.assert_allclose(curve(plots.autocorrelation(CHAINS, max_lag=20)), rho)
    assert curve(plots.running_r_hat(CHAINS))[-1] == diagnostics.rank_r_hat(CHAINS)
    assert curve(plots.running_ess(CHAINS))[-1] == diagnostics.bulk_ess(CHAINS)
    assert curve(plots.barrier([0, 1, 3], [0.25, 0.5])).tolist() == [0, 0.25, 0.75]


def test_rank_plot_separates_chains_that_disagree():
    low, high = plots.rank([np.zeros(100), np.ones(100)], bins=2).patches
    assert low.get_data().values.tolist() == [0.85, 0]
    assert high.get_data().values.tolist() == [1, 1.85]


def test_histogram_bins_hold_equal_numbers_of_grid_values():
    shares = plots.histogram(np.arange(-400, 401, 2), bins=37).patches[0].get_data().values
    assert len(set(shares[:-1])) == 1
    assert shares.sum() == pytest.approx(1)


def test_replica_paths_pick_out_the_first_round_trip():
    paths = np.array([[0, 1, 2, 2, 1, 0, 0], [1, 0, 0, 1, 2, 2, 1], [2, 2, 1, 0, 0, 1, 2]]).T
    assert plots.replica_paths(paths).lines[-1].get_ydata().tolist() == [0, 1, 2, 2, 1, 0]
    assert plots.replica_paths(paths[:4]).lines[-1].get_label() == "one replica"


@pytest.mark.parametrize(("beta", "verdict"), [(0.2, "Converged"), (50, "Not converged")])
def test_dashboard_draws_even_a_frozen_run(beta, verdict):
    axes = plots.dashboard(sample(key(0), Ising.lattice((3, 3)), beta), exact=0)
    axes[0, 0].figure.canvas.draw()
    assert axes[0, 0].get_title() == verdict
    assert all(ax.get_xlabel() and ax.get_ylabel() for ax in axes.flat)


def test_scorecard_counts_both_kinds_of_error():
    right = np.array([True, True, False, False, False, False])
    axes = plots.scorecard({"test": np.array([True, False, True, True, True, False])}, right)
    fooled, fussy = (ax.patches[0].get_width() for ax in axes)
    assert (fooled, fussy) == (3, 1)


def test_several_variables_at_once_are_refused():
    with pytest.raises(ValueError, match="pick one variable"):
        plots.trace(np.zeros((2, 10, 3)))
