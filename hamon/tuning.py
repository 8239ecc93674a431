"""Tune the ladder in stages of doubling length, each on the rungs that the last one suggests."""

import math
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from numpy.typing import NDArray

from hamon import ladder, stages
from hamon.engine.schedule import SamplingSchedule
from hamon.engine.watch import Watch

if TYPE_CHECKING:
    from hamon.tempered_run import TemperedRun

RUNGS_PER_BARRIER = 2.5  # so that about 40% of swaps are rejected
MAX_RUNGS = 1024
FIRST_STAGE = 32  # rounds
SETTLING = 512  # no shorter stage can be the last


class TuningStage(NamedTuple):
    """A ladder that was tried while tuning, for how many rounds, and how it did."""

    betas: NDArray
    n_rounds: int
    rejection_rates: NDArray
    round_trips: int


def stage_schedule(length: int) -> SamplingSchedule:
    """Rungs that have just moved hold states from another β, so the first quarter is not used."""
    gap = max(1, length // 512)
    return SamplingSchedule(length // 4, (length - length // 4) // gap + 1, gap)


def next_stage(run: "TemperedRun", stage: SamplingSchedule, watch: Watch) -> "TemperedRun":
    """Note how this stage went, place the rungs accordingly, and start the next."""
    if not run.records:
        return stages.begin(run, run.betas, stage, watch)
    betas, rates = run.betas, run.rejection_rates
    tried = TuningStage(betas, run.schedule.n_steps - run.stage_start, rates, run.round_trips)
    if run.settings.tune_places:
        n_rungs = rung_count(rates) if run.settings.tune_count else len(betas)
        betas = ladder.place_rungs(betas, rates, n_rungs, run.target.scale)
    return stages.begin(replace(run, history=[*run.history, tried]), betas, stage, watch)


def rung_count(rates: NDArray) -> int:
    """Enough rungs for the barrier; but a small change is not worth unsettling the ladder."""
    wanted = min(MAX_RUNGS, max(4, math.ceil(RUNGS_PER_BARRIER * rates.sum()) + 1))
    current = len(rates) + 1
    return current if 0.8 * current <= wanted <= 1.15 * current else wanted


def has_settled(run: "TemperedRun") -> bool:
    """Whether the replicas have had time to travel the ladder, and so to forget their start."""
    crossings = sum(int((replicas.ends - 1).clip(0).sum()) for replicas in run.ladders)
    travelled = crossings >= len(run.ladders) * len(run.betas) / 2
    return run.schedule.n_steps - run.stage_start >= SETTLING and travelled


def on_schedule(run: "TemperedRun", schedule: SamplingSchedule, watch: Watch) -> "TemperedRun":
    """Tune for as many stages as fit into the warmup, and then take the draws."""
    length = FIRST_STAGE
    while run.settings.tune_places and run.schedule.n_steps + 1.25 * length <= schedule.n_warmup:
        run, length = next_stage(run, stage_schedule(length), watch), 2 * length
    return next_stage(
        run, replace(schedule, n_warmup=schedule.n_warmup - run.schedule.n_steps), watch
    )
