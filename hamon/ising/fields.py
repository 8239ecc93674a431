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
    elif reads <= 8 and n_tiles == 1:
        rows = [take(spins, slots) for slots in stage.neighbours[tile]]
    else:
        terms = weights[..., None] * take(spins, stage.neighbours[tile])
        return contract(jnp.ones(reads, jnp.float32), terms)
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


def spin_sum(layout: Layout, spins: Array) -> Array:
    """Σ sᵢ of each chain."""
    return column_sums(jnp.where(layout.spin[:, None] >= 0, spins, 0))
