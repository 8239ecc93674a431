"""Run a move that a user wrote for one chain."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from hamon.engine.streams import keys
from hamon.ising.clamps import Conditional
from hamon.ising.layout import Layout
from hamon.ising.model import Ising


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class JaxIsing:
    """The model that a move of your own receives: an ``Ising`` made of JAX arrays.

    The move is ``move(key, model, beta, state)``, in pure JAX, and returns the next state. That is
    one chain's spins as float32 ±1, in the model's order. With clamps, the model and the state
    hold the free spins alone. It has ``biases``, ``edges``, ``weights`` and ``blocks``.
    """

    biases: Any
    edges: Any
    weights: Any
    blocks: tuple

    @classmethod
    def of(cls, model: Ising) -> "JaxIsing":
        """The arrays of a model, in 32 bits."""
        blocks = tuple(map(np.int32, model.blocks))
        return cls(
            np.float32(model.biases), np.int32(model.edges), np.float32(model.weights), blocks
        )

    @property
    def n_spins(self) -> int:
        """The number of spins."""
        return len(self.biases)

    @property
    def couplings(self) -> Array:
        """The symmetric matrix J. It is dense, so prefer ``fields`` in a large model."""
        upper = jnp.zeros((self.n_spins,) * 2, jnp.float32).at[*self.edges.T].set(self.weights)
        return upper + upper.T

    def fields(self, state: Array) -> Array:
        """The local fields hᵢ = bᵢ + Σⱼ Jᵢⱼsⱼ."""
        i, j = self.edges.T
        return self.biases.at[i].add(self.weights * state[j]).at[j].add(self.weights * state[i])

    def energy(self, state: Array) -> Array:
        """E(s), up to a constant."""
        i, j = self.edges.T
        return -(self.biases * state).sum(-1) - (self.weights * state[..., i] * state[..., j]).sum(
            -1
        )


def views(model: Ising, conditional: Conditional) -> tuple:
    """What ``apply`` needs to know."""
    return JaxIsing.of(model), JaxIsing.of(conditional.model), np.int32(conditional.free)


def apply(
    move: Callable, views: tuple, layout: Layout, betas: Array, spins: Array, stream: Array
) -> Array:
    """The move on every chain."""
    model, smaller, free = views

    def one_chain(key: Array, beta: Array, state: Array) -> Array:
        own = smaller
        if layout.clamped is not None:  # each chain's clamped spins pull on its free ones
            own = replace(smaller, biases=model.fields(state.at[free].set(0))[free])
        new = move(key, own, beta, state[free])
        if getattr(new, "shape", None) != free.shape:
            raise ValueError(
                f"move returned {jax.tree.map(jnp.shape, new)}; it must return the next state "
                f"alone, an array of shape {free.shape}."
            )
        return jnp.where(new > 0, 1, -1).astype(state.dtype)

    betas = jnp.broadcast_to(betas, spins.shape[1:])
    new = jax.vmap(one_chain, (0, 0, 1), 1)(keys(stream), betas, spins[layout.slot])
    return spins.at[layout.slot[free]].set(new)
