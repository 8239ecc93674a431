"""The model that the whole book studies."""

from functools import cache

import jax

from hamon.exact import Solution, solve
from hamon.ising.model import Ising


@cache
def course_model() -> Ising:
    """A 20×20 open lattice with couplings of 1 and fixed Gaussian biases of sd 0.5."""
    with jax.threefry_partitionable(True):  # these biases, whatever JAX has been set to
        biases = 0.5 * jax.random.normal(jax.random.key(42, impl="threefry2x32"), (400,), "float32")
    return Ising.lattice((20, 20), coupling=1.0, field=biases)


@cache
def course_truth(beta: float) -> Solution:
    """``solve(course_model(), beta)``, which takes a second and is then remembered."""
    return solve(course_model(), beta)
