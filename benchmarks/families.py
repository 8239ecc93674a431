"""Random Ising models with exact answers, made to be unlike one another and hard to sample.

A family takes two generators, `shape` for the graph and `draw` for the values, so that several
models can share one compiled graph. It returns a model, a β, and the answer if `solve` cannot
find it. Strengths are drawn around the point where two phases have equal weight.
"""

from itertools import combinations, product
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln, logsumexp

from hamon import Ising, solve


class Answer(NamedTuple):
    log_z: float
    energy: float
    spin_means: np.ndarray


def log_uniform(draw, low, high):
    return float(np.exp(draw.uniform(np.log(low), np.log(high))))


def log_cosh(x):
    return np.logaddexp(x, -x) - np.log(2)


def log_choose(n, k):
    return gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)


def by_counting(beta, log_counts, energies, means):
    log_z = logsumexp(log_counts - beta * energies)
    p = np.exp(log_counts - beta * energies - log_z)
    return Answer(log_z, p @ energies, p @ means)


def side_by_side(*models, links=(), weights=()):
    starts = np.cumsum([0] + [model.n_spins for model in models])
    edges = [model.edges + start for model, start in zip(models, starts)]
    return Ising(
        np.concatenate([model.biases for model in models]),
        np.vstack([*edges, np.reshape(links, (-1, 2))]),
        np.concatenate([*(model.weights for model in models), weights]),
    )


def one_star(n_leaves, beta, draw):
    """The leaves are free while the hub is down, and lock when it is up."""
    pull = draw.uniform(0.6, 1.4, n_leaves)
    cost = (log_cosh(2 * beta * pull).sum() + 4 * draw.normal()) / (2 * beta)
    return Ising(np.r_[-cost, pull], [(0, i + 1) for i in range(n_leaves)], pull)


def one_glass(shape, draw):
    lattice = Ising.lattice(shape)
    weights = draw.normal(size=len(lattice.edges))
    return lattice.replace(biases=0.3 * draw.normal(size=lattice.n_spins), weights=weights)


def star(shape, draw):
    beta = log_uniform(draw, 0.3, 5)
    return one_star(shape.integers(6, 90), beta, draw), beta, None


def linked_stars(shape, draw):
    beta, sizes = log_uniform(draw, 0.3, 3), shape.integers(6, 40, shape.integers(2, 5))
    hubs = np.cumsum([0, *sizes[:-1] + 1])
    links = np.column_stack([hubs[:-1], hubs[1:]])
    stars = [one_star(size, beta, draw) for size in sizes]
    return side_by_side(*stars, links=links, weights=draw.normal(size=len(links))), beta, None


def star_on_a_glass(shape, draw):
    beta, n_leaves = log_uniform(draw, 0.4, 2), shape.integers(8, 50)
    parts = one_star(n_leaves, beta, draw), one_glass((4, shape.integers(4, 20)), draw)
    return side_by_side(*parts, links=[(0, n_leaves + 1)], weights=draw.normal(size=1)), beta, None


def bipartite_magnet(shape, draw):
    few, many = shape.integers(2, 6), shape.integers(15, 70)
    coupling, field = draw.uniform(0.15, 0.6), draw.uniform(0.3, 1.5)
    gain = many * (log_cosh(field + few * coupling) - log_cosh(field - few * coupling))
    cost = (gain + 4 * draw.normal()) / (2 * few)
    edges = list(product(range(few), range(few, few + many)))
    return Ising(np.r_[[-cost] * few, [field] * many], edges, coupling), 1.0, None


def boltzmann_machine(shape, draw):
    hidden, visible = shape.integers(2, 9), shape.integers(20, 150)
    w = draw.uniform(0.2, 1) * draw.normal(size=(hidden, visible))
    thresholds = 2 * draw.normal(size=hidden) - log_cosh(w).sum(axis=1)
    edges = list(product(range(hidden), range(hidden, hidden + visible)))
    return Ising(np.r_[thresholds, w.sum(axis=0)] / 2, edges, w.ravel() / 2), 1.0, None


def curie_weiss(shape, draw):
    """Every pair coupled, in a field: a first-order transition as the field changes sign."""
    n, beta = shape.integers(10, 50), draw.uniform(1, 2.2)
    field, up = draw.uniform(0, 4) / n, np.arange(n + 1)
    total = 2 * up - n
    energies = -(total**2 - n) / (2 * n) - field * total
    answer = by_counting(beta, log_choose(n, up), energies, np.outer(total / n, np.ones(n)))
    return Ising(np.full(n, field), list(combinations(range(n), 2)), 1 / n), beta, answer


def blume_capel(shape, draw):
    """Pairs that either cancel or line up: first order in β, with no hub and no bias."""
    n, cost = shape.integers(8, 35), draw.uniform(0.3, 0.46)
    matrix = np.triu(np.full((2 * n, 2 * n), 1 / (4 * n)), 1)
    matrix[np.arange(0, 2 * n, 2), np.arange(1, 2 * n, 2)] -= cost / 2
    up, down = np.array([(u, d) for u in range(n + 1) for d in range(n + 1 - u)]).T
    split = n - up - down
    energies = -(4 * (up - down) ** 2 - 2 * n) / (8 * n) + cost / 2 * (up + down - split)
    log_counts = log_choose(n, up) + log_choose(n - up, down) + split * np.log(2)
    beta = max(0.2, np.log(2) + 4 * draw.normal() / n) / (0.5 - cost)
    answer = by_counting(beta, log_counts, energies, np.zeros((len(up), 2 * n)))
    return Ising.from_matrix(matrix), beta, answer


def glass_strip(shape, draw):
    return one_glass(shape.integers([3, 5], [8, 25]), draw), log_uniform(draw, 0.2, 3), None


def random_field(shape, draw):
    size = shape.integers(4, 12, 2)
    field = draw.uniform(0.05, 1) * draw.normal(size=size)
    return Ising.lattice(size, 1, field), log_uniform(draw, 0.15, 1.2), None


def dense_glass(shape, draw):
    n = shape.integers(6, 18)
    matrix = np.triu(draw.normal(size=(n, n)), 1) / np.sqrt(n)
    return Ising.from_matrix(matrix, 0.2 * draw.normal(size=n)), log_uniform(draw, 0.3, 5), None


def one_hot(shape, draw):
    k, penalty = shape.integers(4, 17), log_uniform(draw, 1, 1e5)
    return Ising.from_qubo(np.diag(draw.normal(size=k) - 2 * penalty) + penalty), 1.0, None


def cliques(shape, draw):
    parts = [
        Ising(np.full(n, 0.3 * draw.normal()), list(combinations(range(n), 2)), 4 / n)
        for n in shape.integers(3, 9, shape.integers(1, 9))
    ]
    return side_by_side(*parts), log_uniform(draw, 0.2, 2), None


def tree(shape, draw):
    n = shape.integers(5, 100)
    edges = [(shape.integers(i), i) for i in range(1, n)]
    model = Ising(0.5 * draw.normal(size=n), edges, draw.standard_t(3, n - 1))
    return model, log_uniform(draw, 0.1, 2), None


FAMILIES = [
    star, linked_stars, star_on_a_glass, bipartite_magnet, boltzmann_machine, curie_weiss,
    blume_capel, glass_strip, random_field, dense_glass, one_hot, cliques, tree,
]  # fmt: skip


def problem(family, seed, graph, number):
    """A model with its spins shuffled and their signs renamed, its β, and its answer."""
    identity = [seed, FAMILIES.index(family), graph]
    shape, draw = np.random.default_rng(identity), np.random.default_rng([*identity, 1 + number])
    model, beta, answer = family(shape, draw)
    answer = answer or solve(model, beta)
    place, signs = shape.permutation(model.n_spins), draw.choice([-1, 1], model.n_spins)
    order = place.argsort()
    weights = model.weights * signs[model.edges].prod(axis=1)
    disguised = Ising(
        (signs * model.biases)[order], place[model.edges], weights, None, model.offset
    )
    return disguised, beta, Answer(answer.log_z, answer.energy, (signs * answer.spin_means)[order])
