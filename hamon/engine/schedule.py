"""Which steps of a chain are recorded."""

from dataclasses import dataclass, replace
from typing import Any

from hamon.engine.inputs import as_count

MAX_STEPS = 2**31 - 2  # steps are counted in int32


@dataclass(frozen=True)
class SamplingSchedule:
    """When to record: draw k is the state after ``n_warmup + k * steps_per_sample`` steps.

    A step is one sweep of the move, or one round in tempering.

    >>> SamplingSchedule(n_warmup=100, n_samples=50, steps_per_sample=2).n_steps
    198
    """

    n_warmup: int = 500
    n_samples: int = 1000
    steps_per_sample: int = 1

    def __post_init__(self) -> None:
        for name, minimum in (("n_warmup", 0), ("n_samples", 1), ("steps_per_sample", 1)):
            object.__setattr__(self, name, as_count(name, getattr(self, name), minimum))
        if max(self.n_steps, self.steps_per_sample) > MAX_STEPS:
            raise ValueError(f"{self} takes over {MAX_STEPS:,} steps; use more, shorter chains.")

    @property
    def n_steps(self) -> int:
        """The number of steps from the start to the last draw."""
        return self.n_warmup + (self.n_samples - 1) * self.steps_per_sample


def lengthened(schedule: SamplingSchedule, n_more: int) -> SamplingSchedule:
    """The same schedule with more draws."""
    return replace(schedule, n_samples=schedule.n_samples + n_more)


def as_schedule(schedule: Any) -> SamplingSchedule:
    """Refuse anything but a schedule."""
    if not isinstance(schedule, SamplingSchedule):
        raise TypeError(
            f"schedule is {schedule!r}; pass SamplingSchedule(n_warmup, n_samples, "
            "steps_per_sample)."
        )
    return schedule
