"""What tracing a user's functions shows, before any of them is run."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from hamon.engine.xla import numpy_rules
from hamon.posterior.model import Posterior


def fingerprint(posterior: Posterior) -> int:
    """A hash of what the functions compute, with the data that they read."""

    def everything(key: Array, x: Any) -> tuple:
        shown = posterior.constrain and posterior.constrain(x)
        return posterior.draw_prior(key), posterior.log_prior(x), posterior.log_likelihood(x), shown

    example = checked_example(posterior)
    return hash(jax.jit(numpy_rules()(everything)).lower(jax.random.key(0), example).as_text())


def checked_example(posterior: Posterior) -> Any:
    """The shapes of an x, from functions that JAX can trace and that return what they should."""
    example = _traced("draw_prior", posterior.draw_prior, jax.random.key(0))
    if not any(leaf.size for leaf in jax.tree.leaves(example)):
        raise ValueError("draw_prior returned no numbers; return one x, any pytree of arrays.")
    for name in ("log_prior", "log_likelihood"):
        value = _traced(name, getattr(posterior, name), example)
        if getattr(value, "shape", None) != ():
            raise ValueError(
                f"{name} returned {jax.tree.map(jnp.shape, value)}, and must return one number; "
                "add up its terms with .sum()."
            )
    return example


def _traced(name: str, function: Callable, argument: Any) -> Any:
    """The shapes that a user's function returns."""
    try:
        return jax.eval_shape(numpy_rules()(function), argument)  # a new function, so no old trace
    except jax.errors.JAXTypeError as error:
        raise TypeError(
            f"{name} cannot be traced by JAX. Write it with jax.numpy, jax.scipy and jax.random in "
            "place of NumPy, SciPy and math, and with jnp.where in place of `if`."
        ) from error
