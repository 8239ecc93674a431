"""The stopping rule: tune until the ladder works, then sample until the verdict passes.

Every decision is made at a *checkpoint*, from the run alone. A budget only chooses where to
pause, so a run that is extended later equals one that never stopped.
"""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from hamon import stages, tuning
from hamon.engine.schedule import SamplingSchedule
from hamon.engine.watch import Watch

if TYPE_CHECKING:
    from hamon.tempered_run import TemperedRun

DRAWS = 1024  # per ladder, before the first verdict
RETUNE_AT = 0.8  # a pair's rejection rate


def until_done(run: "TemperedRun", max_rounds: int | None, watch: Watch) -> "TemperedRun":
    """Go from checkpoint to checkpoint, for at most ``max_rounds`` more rounds."""
    first = run.schedule.n_steps
    if not run.records:
        run = replace(run, tuning_length=tuning.FIRST_STAGE)
        run = tuning.next_stage(run, tuning.stage_schedule(tuning.FIRST_STAGE), watch)
    while not watch.expired:
        work, least = run.target.default_budget
        budget = max_rounds or max(least, int(work / stages.round_work(run)))
        left = first + budget - run.schedule.n_steps
        if wanted := _draws_to_checkpoint(run):
            if left < run.schedule.steps_per_sample:
                break
            run = stages.go_on(run, min(wanted, left // run.schedule.steps_per_sample), watch)
        elif (next_run := _decide(run, left, watch)) is not None:
            run = next_run
        else:
            break
    return run


def _decide(run: "TemperedRun", left: int, watch: Watch) -> "TemperedRun | None":
    """The run one step on from a checkpoint, or None to stop there."""
    length = run.tuning_length
    if run.is_rounded and not 0 < length < tuning.SETTLING:
        return None
    if length and not tuning.has_settled(run):
        return _restart(run, 2 * length, left, watch)

    if not length and _has_gone_bad(run):
        return _restart(run, 2 * _last_length(run), left, watch)

    # The ladder looks healthy, which is just when a missed mode would go unnoticed.
    if length or run.short_by <= 1 or _has_doubled(run):
        if _suspects_a_mode(run) and (jumping := run.target.with_jumps(run)):
            return _restart(replace(run, target=jumping), tuning.FIRST_STAGE, left, watch)
        if run.miss and run.miss.proved:
            return None
    if length:
        return _restart(run, 0, left, watch)
    if (run.short_by <= 1 and run.converged) or left < 2 * run.schedule.steps_per_sample:
        return None
    return stages.go_on(stages.thinned(run) if _has_draws_to_spare(run) else run, 1, watch)


def _restart(run: "TemperedRun", length: int, left: int, watch: Watch) -> "TemperedRun | None":
    """Begin a tuning stage of this length, or with 0 the draws that are kept."""
    span = length or 2 * run.tuning_length
    if left < span // 2:  # it could not even replace the draws that we have
        return None
    stage = tuning.stage_schedule(length) if length else SamplingSchedule(span // 8)
    return tuning.next_stage(replace(run, tuning_length=length), replace(stage, n_samples=1), watch)


def _draws_to_checkpoint(run: "TemperedRun") -> int:
    """Checkpoints are at the end of a tuning stage, and then four times in each doubling."""
    if run.tuning_length:
        return max(0, tuning.stage_schedule(run.tuning_length).n_samples - run.schedule.n_samples)
    gaps = run.schedule.n_samples - 1
    return DRAWS - gaps if gaps < DRAWS else -gaps % 2 ** (gaps.bit_length() - 3)


def _has_doubled(run: "TemperedRun") -> bool:
    gaps = run.schedule.n_samples - 1
    return gaps >= 2 * DRAWS and gaps.bit_count() == 1


def _suspects_a_mode(run: "TemperedRun") -> bool:
    """The scouts say so; or, with the round trips made, ladders disagree or replicas are frozen."""
    if run.miss and (run.miss.proved or (run.tuning_length and run.miss.share > 0.01)):
        return True
    if run.tuning_length or run.short_by > 1:
        return False
    return run.unmelted_share > 0.5 or bool((run.report.r_hat > 1.1).any())


def _has_gone_bad(run: "TemperedRun") -> bool:
    """A mode that turns up late changes the rates."""
    rates, settings = run.rejection_rates, run.settings
    # With a fixed number of rungs, only an uneven ladder can be improved.
    curable = settings.tune_count or (settings.tune_places and rates.max() > rates.mean() + 0.2)
    return curable and rates.max() > RETUNE_AT


def _last_length(run: "TemperedRun") -> int:
    return 2 ** int(
        np.log2(max([tuning.SETTLING // 2, *(stage.n_rounds for stage in run.history)]))
    )


def _has_draws_to_spare(run: "TemperedRun") -> bool:
    """Thinning bounds the memory, and costs little while there are many draws to each new one."""
    if not _has_doubled(run):
        return False
    # Each draw of each pair adds about 1 to the variance of log Z, so its goal needs this many.
    goal = run.settings.max_log_z_error
    if goal and run.energy.size < 2 * len(run.betas) / goal**2:
        return False
    ess = np.nanmin(run.report.ess_bulk, initial=np.inf) if run.short_by <= 1 else np.inf
    return run.energy.size > 8 * min(run.round_trips, ess)
