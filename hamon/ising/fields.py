"""Local fields and energies of spins held as ``(slots, chains)``: what the moves are made of."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from hamon.engine.streams import noise
from hamon.engine.xla import apart, column_sums, contract, take
from hamon.ising.layout import Layout, Stage


def update_blocks(layout: Layout, spins: Array, stream: Array, redraw: Callable) -> Array:
    """Set each block in turn to ``redraw(its local fields, its noise)``."""

    def new_spins(stage: Stage, tile: Any, spins: Array) -> Array:
        field = stage.biases[tile][:, None] + neighbour_sums(stage, tile, spins)
        return redraw(field, noise(stream, stage.first_slot(tile), len(field))).astype(spins.dtype)

    def update(stage: Stage, tile: Any, spins: Array) -> Array:
        new = apart(layout.slot[0], partial(new_spins, stage, tile, spins))
        return lax.dynamic_update_slice_in_dim(spins, new, stage.first_slot(tile), axis=0)

    for stage in layout.stages:
        if len(stage.biases) == 1:
            spins = update(stage, 0, spins)
        else:
            spins = lax.fori_loop(0, len(stage.biases), partial(update, stage), spins)
    return spins


def neighbour_sums(stage: Stage, tile: Any, spins: Array) -> Array:
    """Σⱼ Jᵢⱼsⱼ for each spin i of one tile, shape ``(width, chains)``."""
    n_tiles, reads, width = stage.weights.shape
    weights = stage.weights[0] if n_tiles == 1 else apart(tile, lambda: stage.weights[tile])
    if stage.kind == "window":
        window = spins[stage.where[0] :][:reads]
        return column_sums(weights * window)[None] if width == 1 else contract(weights, window)
    if stage.kind == "shifts":
        rows = [spins[stage.start + shift :][:width] for shift in stage.where]
    elif reads <= 16:
        rows = [take(spins, slots) for slots in stage.neighbours[tile]]
    else:
        eighths = zip(weights.reshape(8, -1, 1), stage.neighbours[tile].reshape(8, -1))
        terms = sum(weight * take(spins, slots) for weight, slots in eighths)
        return contract(
            jnp.ones(reads // 8, jnp.float32), jnp.reshape(terms, (-1, width, spins.shape[1]))
        )
    zero = jnp.zeros((width, spins.shape[1]), jnp.float32)
    return sum((weight[:, None] * row for weight, row in zip(weights, rows)), zero)


def energy(layout: Layout, spins: Array) -> Array:
    """E(s) of each chain, in float32, by whichever route reads the fewest spins."""

    def by_fields(stage: Stage) -> Array:
        """With two blocks, the fields of the second meet every edge once."""
        field = stage.biases.T
        if stage.start >= layout.last_block:
            field += neighbour_sums(stage, 0, spins)
        return spins[stage.start :][: len(field)] * field

    def by_matrix(stage: Stage) -> Array:
        """A dense graph is one matrix product, which meets every edge twice."""
        own, reads = spins[stage.start :][: stage.biases.size], stage.weights.shape[1]
        matrix = stage.weights.swapaxes(1, 2).reshape(-1, reads)
        pulls = column_sums(own * matrix)[:, None] if own.shape[1] == 1 else contract(matrix, own)
        pairs = spins[stage.where[0] :][:reads] * pulls
        return jnp.concatenate([own * stage.biases.reshape(-1, 1), pairs / 2])

    def by_edges() -> Array:
        return layout.weights[:, None] * take(spins, layout.edges[0]) * take(spins, layout.edges[1])

    def separately(function: Callable, *arguments: Stage) -> Array:
        return apart(layout.slot[0], partial(function, *arguments))

    dense = all(stage.kind == "window" for stage in layout.stages)
    if layout.clamped is None and (layout.last_block or dense):
        terms = by_fields if layout.last_block else by_matrix
        return -column_sums(jnp.concatenate([separately(terms, stage) for stage in layout.stages]))
    return -column_sums(layout.biases[:, None] * spins) - column_sums(separately(by_edges))


def energies(layout: Layout, up: Array) -> Array:
    """``energy`` of stored draws, ``(32 k, n)``. They go into slots as words of 32 at a time."""
    bits = jnp.arange(32, dtype=jnp.uint32)

    def of_32(up: Array) -> Array:
        words = apart(layout.slot[0], lambda: column_sums(up.astype(jnp.uint32) << bits[:, None]))
        words = apart(layout.slot[0], lambda: take(words, layout.spin.clip(0)))
        spins = apart(
            layout.slot[0], lambda: jnp.where(words[:, None] >> bits & 1, 1, -1).astype(jnp.float32)
        )
        return energy(layout, spins)

    return lax.map(of_32, up.reshape(-1, 32, up.shape[1])).ravel()


def spin_sum(layout: Layout, spins: Array) -> Array:
    """Σ sᵢ of each chain."""
    return column_sums(jnp.where(layout.spin[:, None] >= 0, spins, 0))
