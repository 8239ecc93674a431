"""The one loop behind every sampler: a schedule, run in chunks, on any pytree.

A chunk is a single compiled call that fills a buffer of fixed size. Its loop counts, β and the
weights are ordinary arguments, so changing them compiles nothing. Between chunks Python has
control, which is what lets the bar move and Ctrl-C work.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from numpy.typing import NDArray

from hamon.engine.groups import Group
from hamon.engine.groups import rows as rows_of
from hamon.engine.inputs import require_memory
from hamon.engine.parallel import parallel_map
from hamon.engine.schedule import MAX_STEPS, SamplingSchedule
from hamon.engine.streams import repeat
from hamon.engine.watch import Watch
from hamon.engine.xla import apart, cpu_options, numpy_rules, once, signature

CHUNK_BYTES = 2**21  # of records, so that the buffer stays in the cache
CHUNK_WORK = 2**27  # reads from memory: about a twentieth of a second
MAX_PROGRAMS = 48  # each holds about 8 MB and a hundred memory maps


class Loop(NamedTuple):
    """What the driver repeats and records. Each function first gets the ``fixed`` pytree."""

    step: Callable  # (fixed, state, stream) -> the next state
    observe: Callable  # (fixed, state) -> a dict of pytrees with chains last
    finish: Callable  # (fixed, records with draws first) -> records; once for each chunk


class Program(NamedTuple):
    """A compiled chunk: ``run(fixed, group, plan)`` gives the group and its records."""

    run: Callable
    capacity: int
    records: Any  # their shapes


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


def program(
    loop: Loop, fixed: Any, group: Group, alone: bool = False, capacity: int | None = None
) -> Program:
    """The compiled chunk for arguments of this structure and these shapes."""
    return _program(loop, *signature((fixed, group)), alone, capacity)


@lru_cache(MAX_PROGRAMS)  # JAX would keep every program of a function for as long as it exists
def _program(loop: Loop, structure: Any, shapes: tuple, alone: bool, size: int | None) -> Program:
    fixed, group = structure.unflatten(jax.ShapeDtypeStruct(*shape) for shape in shapes)
    seen = jax.eval_shape(numpy_rules()(partial(loop.observe)), fixed, group.state)
    draw_bytes = sum(x.size * x.dtype.itemsize for x in jax.tree.leaves(seen))
    capacity = size or 8 * int(np.clip(CHUNK_BYTES // draw_bytes // 8, 1, 512))
    empty = jax.tree.map(partial(_buffer, capacity), seen)

    @numpy_rules()
    def finish(fixed: Any, records: Any) -> Any:
        records = jax.tree.map(lambda x, like: x.reshape(-1, *like.shape), records, seen)
        return jax.tree.map(partial(_by_chain, capacity), loop.finish(fixed, records), seen)

    @numpy_rules()
    def run(fixed: Any, group: Group, plan: Array) -> tuple[Group, Any]:
        state, records = _record(loop, fixed, group, plan, jax.tree.map(jnp.zeros_like, empty))
        return Group(state, group.seeds), finish(fixed, records)

    large = alone and sum(x.size for x in jax.tree.leaves(group.state)) > 2**16
    nested = size is not None  # inside the caller's jit, where options are not allowed
    lanes = group.seeds.shape[-1]
    wide = getattr(fixed[0], "is_built_in", True) and (lanes == 1 or lanes % 16 == 0)
    options = None if nested else cpu_options(large, wide)
    return Program(
        jax.jit(run, compiler_options=options), capacity, jax.eval_shape(finish, fixed, empty)
    )


def _record(loop: Loop, fixed: Any, group: Group, plan: Array, records: Any) -> tuple[Any, Any]:
    """``plan`` holds the steps done so far, then the chunk's warmup, draws and steps per draw."""
    done, n_warmup, n_draws, gap = plan
    step = partial(loop.step, fixed)

    def draw(index: Array, carry: tuple) -> tuple:
        state, rows, records = carry
        count = jnp.where(index == 0, n_warmup, gap)
        state = repeat(step, state, group.seeds, done + n_warmup + index * gap - count, count)
        rows = apart(
            index, lambda: jax.tree.map(partial(_row, index), loop.observe(fixed, state), rows)
        )
        return state, rows, jax.tree.map(partial(_write, index), records, rows, shapes)

    shapes = jax.eval_shape(loop.observe, fixed, group.state)
    state, _, records = lax.fori_loop(0, n_draws, draw, (group.state, rows_of(records, 0), records))
    return state, records


# Eight draws of a bool share a byte until the chunk ends, so that putting them in order, which
# XLA does one element at a time, costs an eighth as much.


def _buffer(capacity: int, x: Any) -> jax.ShapeDtypeStruct:
    if x.dtype == bool:
        return jax.ShapeDtypeStruct((-(-capacity // 8), x.size), np.uint8)
    return jax.ShapeDtypeStruct((capacity, x.size), x.dtype)


def _row(index: Array, x: Array, previous: Array) -> Array:
    if x.dtype != bool:
        return x.ravel()
    bit = (1 << index % 8).astype(np.uint8)
    return jnp.where(x.ravel(), previous | bit, previous & ~bit)


def _write(index: Array, records: Array, row: Array, like: Any) -> Array:
    return lax.dynamic_update_index_in_dim(
        records, row, index // 8 if like.dtype == bool else index, 0
    )


def _by_chain(capacity: int, records: Array, like: Any) -> Array:
    records = jnp.moveaxis(records, -1, 0)
    if like.dtype != bool:
        return records
    flat = once(records.reshape(*records.shape[:2], 1, -1))
    flags = flat & (np.uint8(1) << np.arange(8, dtype=np.uint8))[:, None] != 0
    return flags.reshape(len(records), -1, *records.shape[2:])[:, :capacity]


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
