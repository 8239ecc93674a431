"""A posterior, as three plain JAX functions."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax.numpy as jnp
from jax import Array


@dataclass(frozen=True, eq=False)
class Posterior:
    """π_β(x) ∝ prior(x) · likelihood(x)^β, where x is any pytree of arrays.

    The energy is −log likelihood, so log Z at β = 1 is the log of the evidence. Write all three
    functions in JAX, for one x. They are checked when the posterior is first sampled.

    Args:
        draw_prior: takes a key, and returns one x from the prior.
        log_prior: its log density, up to a constant, and −inf outside its support. Walls are
            allowed, but a smooth transform, with its log Jacobian added here, samples faster.
        log_likelihood: with all its constants, if the evidence is to be right. It may be −inf.
        constrain: turns an x into what ``run.draws`` should hold. Default: x itself.
        normalised: whether ``log_prior`` has all its constants, which sharpens the scouts' bound.

    >>> import jax, hamon
    >>> from jax.scipy.stats import norm
    >>> posterior = Posterior(jax.random.normal, norm.logpdf, lambda x: norm.logpdf(2.0, x))
    >>> run = hamon.nrpt(jax.random.key(0), posterior)
    >>> run.converged, round(run.draws.mean()), round(run.log_z)
    (True, 1, -2)
    """

    draw_prior: Callable[[Array], Any]
    log_prior: Callable[[Any], Any]
    log_likelihood: Callable[[Any], Any]
    constrain: Callable[[Any], Any] | None = None
    normalised: bool = False

    def __post_init__(self) -> None:
        for name in ("draw_prior", "log_prior", "log_likelihood"):
            if not callable(getattr(self, name)):
                raise TypeError(f"{name} is {getattr(self, name)!r}; pass a function.")

    @classmethod
    def from_numpyro(cls, model: Callable, /, *args: Any, **kwargs: Any) -> "Posterior":
        """The posterior of a NumPyro model, called with these arguments.

        Observed sites and factors are the likelihood. The draws come back by name, constrained,
        with the deterministic sites. Every latent site must be continuous, with a proper prior.
        """
        from hamon.posterior import from_numpyro  # NumPyro is optional

        return cls(*from_numpyro.functions(model, args, kwargs), normalised=True)

    def log_density(self, x: Any, beta: Any = 1.0) -> Array:
        """log prior + β · log likelihood, for use in a move of your own."""
        return tempered(self.log_prior(x), self.log_likelihood(x), beta)


def tempered(log_prior: Any, log_likelihood: Any, beta: Any) -> Array:
    """At β = 0 even a zero likelihood counts for nothing, and so does any outside the prior."""
    counts = (beta > 0) & (log_prior > -jnp.inf)
    return log_prior + beta * jnp.where(counts, log_likelihood, 0)
