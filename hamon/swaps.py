"""One round of parallel tempering: explore at every β, then communicate between neighbours.

A *replica* is one chain's state, and a *rung* is a place on the ladder of β values. A swap
exchanges two replicas' rungs and leaves their states where they are.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from hamon.engine.streams import repeat, substreams, uniform
from hamon.engine.xla import once, take, take_chains
from hamon.target import Target


class Ladder(NamedTuple):
    """The settings of a round."""

    betas: Any
    top: Any  # the target rung; any above it are spare, and never swap
    sweeps: Any  # local moves per round
    reversible: Any  # choose even or odd pairs at random, not in turn


class Replicas(NamedTuple):
    """The state of one ladder."""

    state: Any  # of each replica
    energy: Any  # of each replica
    rung: Any  # of each replica
    replica: Any  # at each rung
    tuning: Any  # of the move at each rung
    ends: Any  # each replica's visits to the bottom, top, bottom, ... in that order
    lowest: Any  # each replica's state of lowest energy so far
    lowest_energy: Any
    parity: Any  # 0 if the pairs (0, 1), (2, 3), ... are next, and 1 for (1, 2), (3, 4), ...


def tempering_round(target: Target, ladder: Ladder, replicas: Replicas, stream: Array) -> Replicas:
    """Explore, then communicate."""
    replicas = explore(target, ladder, replicas, substreams(stream))
    return communicate(ladder, replicas, uniform(stream, 4, 2))


def explore(target: Target, ladder: Ladder, replicas: Replicas, seeds: Array) -> Replicas:
    """Move each replica at the β of its rung."""
    betas, tuning = once(take_chains((ladder.betas, replicas.tuning), replicas.rung))

    def move(carry: tuple, stream: Array) -> tuple:
        return target.explore(betas, carry[0], carry[1], stream)

    state, tuning = repeat(move, (replicas.state, tuning), seeds, 0, ladder.sweeps)
    energy = target.energy(state)
    lower = energy < replicas.lowest_energy
    return replicas._replace(
        state=state,
        energy=energy,
        tuning=take_chains(tuning, replicas.replica),
        lowest=jax.tree.map(lambda new, old: jnp.where(lower, new, old), state, replicas.lowest),
        lowest_energy=jnp.minimum(energy, replicas.lowest_energy),
    )


def communicate(ladder: Ladder, replicas: Replicas, uniforms: Array) -> Replicas:
    """Offer a swap to all even or all odd pairs; accept with probability min(1, exp(Δβ ΔE))."""
    rungs = jnp.arange(len(replicas.rung), dtype=jnp.int32)
    parity = jnp.where(ladder.reversible, uniforms[1, 0] < 0.5, replicas.parity)
    partner = jnp.where((rungs + parity) % 2 == 0, rungs + 1, rungs - 1)
    exists = (partner >= 0) & (jnp.maximum(rungs, partner) <= ladder.top)
    partner = jnp.where(exists, partner, rungs)

    energy = take(replicas.energy, replicas.replica)
    log_ratio = (ladder.betas - take(ladder.betas, partner)) * (energy - take(energy, partner))
    shared = take(uniforms[0], jnp.minimum(rungs, partner))  # both rungs must decide alike
    goes_to = once(jnp.where(shared <= jnp.exp(log_ratio), partner, rungs))

    rung = take(goes_to, replicas.rung)
    heading_for = jnp.where(replicas.ends % 2 == 0, 0, ladder.top)
    return replicas._replace(
        rung=rung,
        replica=take(replicas.replica, goes_to),
        ends=replicas.ends + (rung == heading_for),
        parity=1 - replicas.parity,
    )


def round_trips(replicas: Replicas) -> Array:
    """Journeys from the bottom rung to the top and back that this ladder has completed."""
    return (jnp.maximum(replicas.ends - 1, 0) // 2).sum(dtype=jnp.int32)
