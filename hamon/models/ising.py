"""The Ising model in the language of nodes and blocks."""

import itertools
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import NDArray

from hamon.engine.inputs import as_beta, as_count
from hamon.engine.streams import as_key
from hamon.engine.xla import is_traced, numpy_rules
from hamon.ising import graphs
from hamon.ising.layout import arrange
from hamon.ising.model import Ising
from hamon.nodes import Block, SamplingProgram, SpinNode, block_indices, node_indices


class IsingEBM:
    """An Ising model together with its β: p(s) ∝ exp(β Σ bᵢsᵢ + β Σ Jᵢⱼsᵢsⱼ).

    Args:
        nodes: the spins.
        edges: pairs of nodes.
        biases: one per node.
        weights: one per edge, or one number for all.
        beta: a number or a 0-d array. It, the biases and the weights may be traced.
    """

    def __init__(
        self,
        nodes: Iterable[SpinNode],
        edges: Iterable[tuple[SpinNode, SpinNode]],
        biases: Any,
        weights: Any,
        beta: Any,
    ) -> None:
        self.nodes, self.edges = list(nodes), list(edges)
        biases, weights = (jnp.asarray(x) if is_traced(x) else x for x in (biases, weights))
        self.biases, self.weights, self.beta = biases, weights, beta
        self.index = {node: position for position, node in enumerate(self.nodes)}
        if len(self.index) < len(self.nodes):
            twice = next(node for i, node in enumerate(self.nodes) if self.index[node] != i)
            raise ValueError(f"nodes holds {twice} twice; list each node once.")
        if np.shape(biases) != (len(self.nodes),):
            raise ValueError(
                f"biases has shape {np.shape(biases)}; there are {len(self.nodes)} nodes. "
                "Give one bias for each."
            )
        if set(map(len, self.edges)) - {2}:
            row = next(i for i, edge in enumerate(self.edges) if len(edge) != 2)
            raise ValueError(f"edges[{row}] is {self.edges[row]}; an edge is a pair of nodes.")
        ends = itertools.chain.from_iterable(self.edges)
        self._pairs = node_indices("edges", ends, self.index).reshape(-1, 2)
        # Zeros stand in for traced values, so that their shapes and the graph are still checked.
        as_beta(_concrete(beta))
        self._model = Ising(_concrete(biases), self._pairs, _concrete(weights))

    def to_ising(self) -> Ising:
        """The same model for ``hamon.sample``, ``nrpt`` and ``solve``, labelled by its nodes."""
        return Ising(self.biases, self._pairs, self.weights, labels=self.nodes)

    def _values(self) -> tuple[Any, Any]:
        """The biases, and the weights of the distinct edges."""
        biases, weights = self._model.biases, self._model.weights
        if is_traced(self.weights):
            rows = graphs.distinct_edges(self._pairs, len(self.nodes))[1]
            weights = jnp.zeros(len(weights)).at[rows].add(self.weights)  # type: ignore[assignment]
        return self.biases if is_traced(self.biases) else biases, weights


class IsingSamplingProgram(SamplingProgram):
    """A model and the order of its Gibbs updates.

    Args:
        ebm: the model.
        free_blocks: updated in this order. No edge may join two nodes of one free block.
            A tuple of blocks counts as those blocks, updated together.
        clamped_blocks: held fixed. Every node must be in exactly one free or clamped block.
    """

    @numpy_rules()
    def __init__(
        self, ebm: IsingEBM, free_blocks: Sequence[Any], clamped_blocks: Sequence[Block] = ()
    ) -> None:
        self.index = ebm.index
        self.free = block_indices("free_blocks", _flatten(free_blocks), ebm.index)
        self.clamped = block_indices("clamped_blocks", clamped_blocks, ebm.index)
        _check_blocks(ebm, self.free, self.clamped)
        blocks = [np.sort(block) for block in self.free]
        self.layout = arrange(ebm._model.edges, len(ebm.nodes), blocks).filled(*ebm._values())
        self.beta = ebm.beta.astype(np.float32) if is_traced(ebm.beta) else np.float32(ebm.beta)


@numpy_rules()
def hinton_init(
    key: Array, model: IsingEBM, blocks: Sequence[Block], batch_shape: Sequence[int] = ()
) -> list[Array]:
    """Draw each spin from its own bias alone: P(True) = (1 + tanh βbᵢ) / 2.

    THRML uses σ(βbᵢ), which is half this field.

    Returns one bool array ``(*batch_shape, len(block))`` per block.
    """
    shape = tuple(as_count("batch_shape", size) for size in np.atleast_1d(batch_shape))
    indices = block_indices("blocks", _flatten(blocks), model.index)
    biases = model._values()[0]
    beta = model.beta if is_traced(model.beta) else float(model.beta)
    return _draw_blocks(as_key(key), beta * biases, indices, shape)


@partial(jax.jit, static_argnums=3)
def _draw_blocks(key: Array, field: Array, blocks: list[Array], shape: tuple) -> list[Array]:
    up = jax.random.bernoulli(key, jax.nn.sigmoid(2 * field), (*shape, len(field)))
    return [up[..., block] for block in blocks]


def _concrete(value: Any) -> Any:
    return np.zeros(value.shape) if is_traced(value) else value


def _flatten(blocks: Sequence[Any]) -> Sequence[Any]:
    """Unpack THRML's tuples of blocks."""
    if isinstance(blocks, Block):
        return blocks
    nested = [isinstance(b, tuple | list) and all(isinstance(x, Block) for x in b) for b in blocks]
    return [x for block, unpack in zip(blocks, nested) for x in (block if unpack else [block])]


def _check_blocks(ebm: IsingEBM, free: list[NDArray], clamped: list[NDArray]) -> None:
    members = np.concatenate([np.empty(0, np.intp), *free, *clamped])
    count = np.bincount(members, minlength=len(ebm.nodes))
    if (count != 1).any():
        i = int(np.argmax(count != 1))
        raise ValueError(
            f"nodes[{i}] ({ebm.nodes[i]}) appears {count[i]} times in free_blocks and "
            "clamped_blocks; put every node in exactly one block."
        )
    block_of = np.full(len(ebm.nodes), -1)
    for number, block in enumerate(free):
        block_of[block] = number
    one, other = block_of[ebm._pairs.T]
    clashes = (one == other) & (one >= 0)
    if clashes.any():
        i, j = ebm._pairs[clashes.argmax()]
        raise ValueError(
            f"free_blocks[{block_of[i]}] holds nodes[{i}] and nodes[{j}], which share an edge. "
            "Updating them together samples the wrong distribution; put them in separate blocks."
        )
