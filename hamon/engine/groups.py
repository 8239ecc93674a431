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


def share(pack: Callable, chains: Any, seeds: Any, size: int, alone: bool) -> list[Group]:
    """Independent chains, each of ``size`` numbers, in groups that are ready to run.

    ``pack`` turns some rows of ``chains`` into a state. ``alone`` says that one chain fills the
    vector registers by itself.
    """
    seeds = np.asarray(seeds)
    n_chains = seeds.shape[-1]

    def group(own: Any) -> Group:
        return Group(pack(rows(chains, own)), seeds[..., own])

    def equal_parts(at_most: int) -> int:
        return max(parts for parts in range(1, at_most + 1) if n_chains % parts == 0)

    devices = jax.local_devices()
    if len(devices) > 1:
        mesh = jax.sharding.Mesh(devices[: equal_parts(len(devices))], "chains")
        whole = group(slice(None))
        specs = jax.tree.map(lambda x: jax.P(*[None] * (x.ndim - 1), "chains"), whole)
        return [jax.device_put(whole, jax.tree.map(lambda p: jax.NamedSharding(mesh, p), specs))]
    if not on_cpu():
        parts = 1
    elif alone:
        parts = n_chains
    else:  # eight chains fill a register; fewer are worth splitting only if the model is large
        useful = max(n_chains // 8, 2 if n_chains * size >= 2**13 else 1)
        parts = equal_parts(min(useful, max(N_CORES, n_chains * size // 2**16)))
    return parallel_map(
        lambda own: jax.device_put(group(own)), np.split(np.arange(n_chains), parts)
    )


def ladder_width(n_rungs: int, work: float, may_change: bool) -> int:
    """Rungs rounded up to a fast number. While they may change, a cheap ladder takes a multiple
    of 32, since compiling each new width would cost more than the spare rungs do.
    """
    unit = 32 if may_change and work < 2**16 else 8
    return unit * math.ceil(n_rungs / unit)
