"""``load``: a run from the file that ``run.save`` wrote."""

import os
from typing import Any

import numpy as np

from hamon.engine import archive
from hamon.engine.schedule import SamplingSchedule
from hamon.ising import target as ising
from hamon.posterior import target as posterior
from hamon.sampling import Run
from hamon.swaps import Replicas
from hamon.tempered_run import Settings, TemperedRun
from hamon.tuning import TuningStage

RESTORERS = {"ising": ising.restore, "posterior": posterior.restore}


def load(path: str | os.PathLike, model: Any = None, *, move: Any = None) -> Any:
    """The run that was saved at ``path``, ready to be read or extended. No code is loaded.

    Args:
        path: the file.
        model: a ``Posterior`` is made of functions, so pass it again. An ``Ising`` is in the file.
        move: likewise, if the run used a function of your own.

    >>> import jax, hamon, tempfile
    >>> run = hamon.sample(jax.random.key(0), hamon.Ising.lattice((4, 4)), 0.3)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     run.save(f"{folder}/run.npz")
    ...     load(f"{folder}/run.npz").extend(500).spins.shape
    (16, 1500, 16)
    """
    stored = archive.read(path)
    try:
        if stored["move"] is None and not callable(move):
            raise ValueError(f"{path} was run with a move of your own; pass it again as move=.")
        if stored["move"] is not None and move not in (None, stored["move"]):
            raise ValueError(f"{path} was run with move={stored['move']!r}; leave move out.")
        target = RESTORERS[stored["target"]["kind"]](
            stored["target"], model, stored["move"] or move
        )
        totals = stored["totals"] and tuple(stored["totals"])
        schedule = SamplingSchedule(**stored["schedule"])
        draws = (stored["beta"], schedule, target, stored["records"], totals, stored["last"])
        if stored["kind"] == "sample":
            return Run(*draws, stored["tuning"], stored["seeds"])
        run = TemperedRun(
            *draws,
            np.asarray(stored["betas"]),
            [TuningStage(**stage) for stage in stored["history"]],
            Settings(**stored["settings"]),
            tuple(Replicas(**replicas) for replicas in stored["ladders"]),
            *(stored[name] for name in ("stage", "stage_start", "tuning_length")),
        )
    except KeyError as error:
        raise ValueError(f"{path} is damaged: it has no {error}.") from None
    return run.at(stored["rung"]) if "rung" in stored else run
