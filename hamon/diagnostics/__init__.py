"""Can I trust these samples? Diagnostics for spins and for anyone's continuous chains.

Every function takes what ``diagnose`` takes. An array is ``(chains, draws, ...)``, or one chain if
it has one axis, and gives one value for each entry. Named variables give a dict of such results.
The integrated time is τ = 1 + 2 Σ ρₖ, so independent draws have τ = 1 and ESS = draws / τ.
"""

from hamon.diagnostics.balance import EnergyBalance, energy_balance
from hamon.diagnostics.errors import jackknife, quantile
from hamon.diagnostics.ess import (
    Blocking,
    autocorrelation,
    blocking,
    bulk_ess,
    effective_sample_size,
    integrated_time,
    mcse,
    tail_ess,
)
from hamon.diagnostics.holders import ByChain
from hamon.diagnostics.marginals import SampleConvergence, marginal_entropy, sample_convergence
from hamon.diagnostics.r_hat import (
    folded_r_hat,
    gelman_rubin,
    nested_r_hat,
    rank_r_hat,
    split_r_hat,
)
from hamon.diagnostics.report import Report
from hamon.diagnostics.verdict import diagnose, summarise_convergence
from hamon.diagnostics.warmup import detect_warmup

__all__ = [
    "Blocking",
    "ByChain",
    "EnergyBalance",
    "Report",
    "SampleConvergence",
    "autocorrelation",
    "blocking",
    "bulk_ess",
    "detect_warmup",
    "diagnose",
    "effective_sample_size",
    "energy_balance",
    "folded_r_hat",
    "gelman_rubin",
    "integrated_time",
    "jackknife",
    "marginal_entropy",
    "mcse",
    "nested_r_hat",
    "quantile",
    "rank_r_hat",
    "sample_convergence",
    "split_r_hat",
    "summarise_convergence",
    "tail_ess",
]
