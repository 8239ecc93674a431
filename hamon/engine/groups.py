"""Share chains among cores and devices.

Outside compiled code, chains are on the first axis of every array, as users expect. Inside it
they are on the last, so that one vector instruction advances several of them.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from hamon.engine.parallel import N_CORES, parallel_map
from hamon.engine.xla import on_cpu

LANES = 16  # float32 numbers in the widest vector register


class Group(NamedTuple):
    """Chains that advance in one compiled call. Different groups run on different cores."""

    state: Any
    seeds: Any


def chains_last(tree: Any) -> Any:
    """Move the first axis of every array to the end."""
    return jax.tree.map(lambda x: np.moveaxis(x, 0, -1), tree)


def chains_first(tree: Any) -> Any:
    """Move the last axis of every array to the front."""
    return jax.tree.map(lambda x: np.moveaxis(np.asarray(x), -1, 0), tree)


def count(tree: Any) -> int:
    """The length of the first axis."""
    return len(jax.tree.leaves(tree)[0])


def rows(tree: Any, index: Any) -> Any:
    """``array[index]`` of every array."""
    return jax.tree.map(lambda x: x[index], tree)


def joined(trees: Sequence[Any], axis: int = 0) -> Any:
    """Pytrees of one structure, with their arrays concatenated."""
    return jax.tree.map(lambda *parts: np.concatenate(parts, axis), *trees)


def share(pack: Callable, chains: Any, seeds: Any, size: int, lone_cost: float) -> list[Group]:
    """Independent chains, each of ``size`` numbers, in equal groups that are ready to run.

    ``pack`` turns some rows of ``chains`` into a state. A chain that runs by itself takes
    ``lone_cost`` times as long as one among many. The last group may end in spare copies.
    """
    seeds, devices = np.asarray(seeds), jax.local_devices()
    n_chains = seeds.shape[-1]

    def group(own: Any) -> Group:
        return Group(pack(rows(chains, own)), seeds[..., own])

    if len(devices) > 1:
        parts = max(parts for parts in range(1, len(devices) + 1) if n_chains % parts == 0)
        mesh, whole = jax.sharding.Mesh(devices[:parts], "chains"), group(slice(None))
        specs = jax.tree.map(lambda x: jax.P(*[None] * (x.ndim - 1), "chains"), whole)
        return [jax.device_put(whole, jax.tree.map(lambda p: jax.NamedSharding(mesh, p), specs))]
    width = group_width(n_chains, size, lone_cost) if on_cpu() else n_chains
    order = np.arange(width * math.ceil(n_chains / width)).clip(max=n_chains - 1)
    if n_chains * size < 2**16:  # too little to wake the threads for
        return [group(own) for own in order.reshape(-1, width)]
    return parallel_map(group, list(order.reshape(-1, width)))


def group_width(n_chains: int, size: int, lone_cost: float) -> int:
    """One chain, or a multiple of 16: XLA makes slow code for most widths in between."""
    registers = math.ceil(n_chains / LANES)
    alone = lone_cost * math.ceil(n_chains / N_CORES)
    # Many calls cost more than they save, unless each has much to do.
    if alone <= LANES * math.ceil(registers / N_CORES) and (n_chains <= 2 * LANES or size >= 2048):
        return 1
    parts = N_CORES * math.ceil(n_chains * size / 2**16 / N_CORES)  # that each fit in the cache
    return LANES * math.ceil(registers / parts)


def ladder_width(n_rungs: int, work: float, may_change: bool) -> int:
    """Rungs rounded up to a fast number. While they may change, a cheap ladder takes a multiple
    of 32, since compiling each new width would cost more than the spare rungs do.
    """
    cheap = work < 2**16
    unit = 32 if may_change and cheap else LANES if cheap and n_rungs > 8 else 8
    return unit * math.ceil(n_rungs / unit)


def on_own_device(group: Group, number: int) -> Group:
    """Groups take the devices in turn."""
    devices = jax.local_devices()
    return (
        jax.device_put(group, devices[number % len(devices)])
        if len(devices) > 1
        else jax.device_put(group)
    )
