"""Can I trust these MCMC samples? Samplers, diagnostics and exact answers."""

from hamon import diagnostics, exact, models
from hamon.checking import check_move
from hamon.diagnostics import diagnose
from hamon.diagnostics.report import NotConvergedWarning
from hamon.engine.schedule import SamplingSchedule
from hamon.exact import solve
from hamon.ising.model import Ising
from hamon.loading import load
from hamon.nodes import Block, SpinNode, sample_states
from hamon.posterior.model import Posterior
from hamon.sampling import Run, sample
from hamon.tempered_run import TemperedRun
from hamon.tempering import nrpt

__all__ = [
    "Block",
    "Ising",
    "NotConvergedWarning",
    "Posterior",
    "Run",
    "SamplingSchedule",
    "SpinNode",
    "TemperedRun",
    "check_move",
    "diagnose",
    "diagnostics",
    "exact",
    "load",
    "models",
    "nrpt",
    "sample",
    "sample_states",
    "solve",
]
