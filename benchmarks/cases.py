"""The models that are timed, each with a β at which Gibbs mixes."""

import networkx as nx
import numpy as np

from hamon import Ising
from hamon.course import course_model


def glass(graph: Ising) -> Ising:
    """The same graph with random ±1 couplings and weak random biases."""
    generator = np.random.default_rng(0)
    weights = generator.choice([-1.0, 1.0], len(graph.edges))
    return Ising(0.1 * generator.normal(size=graph.n_spins), graph.edges, weights)


CASES = {
    "course model, 20²": lambda: (course_model(), 0.3),
    "open 50×130": lambda: (Ising.lattice((50, 130)), 0.3),
    "torus 75²": lambda: (Ising.lattice((75, 75), periodic=True), 0.3),
    "torus 512²": lambda: (Ising.lattice((512, 512), periodic=True), 0.3),
    "3D ±J, 16³": lambda: (glass(Ising.lattice((16, 16, 16), periodic=True)), 0.3),
    "random sparse, 5,000": lambda: (
        glass(Ising.from_networkx(nx.gnm_random_graph(5000, 12500, 0))),
        0.3,
    ),
    "hubs, 5,000": lambda: (glass(Ising.from_networkx(nx.barabasi_albert_graph(5000, 2, 0))), 0.2),
    "dense, 256": lambda: (glass(Ising.from_networkx(nx.complete_graph(256))), 0.04),
}


def random_cases() -> list:
    """Three more, with sizes and numbers of chains that are new each time the benchmark runs."""
    generator = np.random.default_rng()
    rows, columns, n_sparse, n_dense = generator.integers(
        [15, 15, 500, 60], [150, 150, 8000, 160]
    ).tolist()
    makers = {
        f"drawn: open {rows}×{columns}": lambda: (glass(Ising.lattice((rows, columns))), 0.3),
        f"drawn: sparse, {n_sparse:,}": lambda: (
            glass(Ising.from_networkx(nx.gnm_random_graph(n_sparse, 2 * n_sparse, 1))),
            0.3,
        ),
        f"drawn: dense, {n_dense}": lambda: (glass(Ising.from_matrix(1 - np.eye(n_dense))), 0.04),
    }
    return [(name, make, [int(generator.integers(2, 101))]) for name, make in makers.items()]
