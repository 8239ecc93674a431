"""The one loop behind every sampler: a schedule, run in chunks, on any pytree.

Between chunks Python has control, which is what lets the bar move and Ctrl-C work.
"""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import jax
import numpy as np
from numpy.typing import NDArray

from hamon.engine.groups import Group
from hamon.engine.inputs import require_memory
from hamon.engine.parallel import parallel_map
from hamon.engine.program import Loop, program
from hamon.engine.schedule import MAX_STEPS, SamplingSchedule
from hamon.engine.watch import Watch

CHUNK_WORK = 2**27  # reads from memory: about a twentieth of a second


def drive(
    loop: Loop,
    fixed: Any,
    groups: Sequence[Group],
    schedule: SamplingSchedule,
    watch: Watch,
    work: float,
    done: int = 0,
    summed: str | None = None,
    n_chains: int | None = None,
) -> tuple[list[Group], dict[str, Any]]:
    """Run a schedule on chains that have taken ``done`` steps, each of about ``work`` reads.

    Returns the groups as they end, and the records as ``(chains, draws, ...)``, with fewer draws
    if the watch ran out. The record named ``summed`` is only kept as its sum over the draws.
    Any chains after the first ``n_chains`` are padding, and are not recorded.
    """
    if done + schedule.n_steps > MAX_STEPS:
        raise ValueError(f"A chain can take at most {MAX_STEPS:,} steps; use more, shorter chains.")
    groups = list(groups)
    chunk = program(loop, fixed, groups[0], alone=len(groups) == 1)
    max_steps = max(1, int(CHUNK_WORK / (groups[0].seeds.shape[-1] * work + 1000)))

    def allocate(name: str, x: Any) -> NDArray:
        chains = n_chains or len(groups) * x.shape[0]
        if name == summed:
            return np.zeros((chains, *x.shape[2:]))
        return _zeros((chains, schedule.n_samples, *x.shape[2:]), x.dtype)

    results = {name: jax.tree.map(partial(allocate, name), x) for name, x in chunk.records.items()}

    def run_chunk(plan: NDArray, draws: range, index: int) -> None:
        groups[index], records = chunk.run(fixed, groups[index], plan)
        for name in records:
            for result, record in zip(*map(jax.tree.leaves, (results[name], records[name]))):
                own = result[index * len(record) : (index + 1) * len(record)]
                values = np.asarray(record)[: len(own), : len(draws)]
                if name == summed:
                    own += values.sum(axis=1, dtype=np.int16 if values.dtype == bool else float)
                else:
                    own[:, draws.start : draws.stop] = values

    for lead, draws in _chunks(schedule, chunk.capacity, max_steps):
        part = SamplingSchedule(lead, max(1, len(draws)), schedule.steps_per_sample)
        parallel_map(partial(run_chunk, as_plan(part, done), draws), range(len(groups)))
        done += part.n_steps
        watch.bar.update(part.n_steps)
        if draws and watch.expired:
            for name in results.keys() - {summed}:
                results[name] = jax.tree.map(lambda x, n=draws.stop: x[:, :n], results[name])
            break
    return groups, results


def as_plan(schedule: SamplingSchedule, done: int = 0) -> NDArray:
    """A schedule as the array that a program takes."""
    counts = [done, schedule.n_warmup, schedule.n_samples, schedule.steps_per_sample]
    return np.array(counts, np.int32)


def require_room(record_bytes: float, n_chains: int, size: int, remedy: str) -> None:
    """Refuse a run whose records, and working arrays of ``size`` numbers a chain, would not fit."""
    require_memory(record_bytes + 24.0 * n_chains * size, "This run", remedy)


def _zeros(shape: tuple[int, ...], dtype: Any) -> NDArray:
    """Zeros that start on a 64-byte boundary, so that JAX can adopt them without a copy."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.zeros(size + 64, np.uint8)
    return memory[-memory.ctypes.data % 64 :][:size].view(dtype).reshape(shape)


def _chunks(
    schedule: SamplingSchedule, capacity: int, max_steps: int
) -> Iterator[tuple[int, range]]:
    """For each chunk, the steps before its first draw, and the draws it records (maybe none)."""
    per_chunk = min(capacity, max(1, max_steps // schedule.steps_per_sample))
    for first in range(0, schedule.n_samples, per_chunk):
        lead = schedule.steps_per_sample if first else schedule.n_warmup
        while lead > max_steps:
            yield max_steps, range(0)
            lead -= max_steps
        yield lead, range(first, min(first + per_chunk, schedule.n_samples))
