"""A NumPyro model as functions of its unconstrained latent sites."""

from collections.abc import Callable
from typing import Any

import jax
from jax import Array
from numpyro import distributions, handlers
from numpyro.infer import util


def functions(
    model: Callable, args: tuple, kwargs: dict
) -> tuple[Callable, Callable, Callable, Callable]:
    """``draw_prior``, ``log_prior``, ``log_likelihood`` and ``constrain``."""

    def sites(key: Any) -> dict[str, dict]:
        checked = handlers.substitute(model, substitute_fn=_refuse_what_cannot_be_tempered)
        return handlers.trace(handlers.seed(checked, key)).get_trace(*args, **kwargs)

    def draw_prior(key: Array) -> dict[str, Array]:
        values = {name: site["value"] for name, site in sites(key).items() if name in latent}
        return util.unconstrain_fn(model, args, kwargs, values)

    def log_prior(x: dict[str, Array]) -> Array:
        """The Jacobians of the constraints belong here, so they are not tempered."""
        return -util.potential_energy(handlers.block(model, hide=observed), args, kwargs, x)

    def log_likelihood(x: dict[str, Array]) -> Array:
        given = handlers.substitute(model, util.constrain_fn(model, args, kwargs, x))
        return util.log_density(handlers.block(given, hide=latent), args, kwargs, {})[0]

    def constrain(x: dict[str, Array]) -> dict[str, Array]:
        return util.constrain_fn(model, args, kwargs, x, return_deterministic=True)

    trace = {}

    def look(key: Array) -> None:
        trace.update(
            {name: x["is_observed"] for name, x in sites(key).items() if x["type"] == "sample"}
        )

    jax.eval_shape(look, jax.random.key(0))  # without computing, which would compile every step
    observed = [name for name in trace if trace[name]]
    latent = [name for name in trace if not trace[name]]
    if not latent or not observed:
        raise ValueError(
            f"model has no {'observed' if latent else 'latent'} site, so there is nothing to "
            "temper. Pass the data after the model, as you would to mcmc.run."
        )
    return draw_prior, log_prior, log_likelihood, constrain


def _refuse_what_cannot_be_tempered(site: dict) -> None:
    problem = None
    if site["type"] == "plate" and site["args"][1] not in (None, site["args"][0]):
        problem = "subsamples its data, so the likelihood is random. Remove subsample_size"
    elif site["type"] == "sample" and not site["is_observed"]:
        layers = [site["fn"]]
        while hasattr(layers[-1], "base_dist"):
            layers.append(layers[-1].base_dist)
        improper = distributions.ImproperUniform | distributions.MaskedDistribution
        if site["scale"] is not None or any(isinstance(x, improper) for x in layers):
            problem = (
                "has an improper, masked or scaled prior, and so no evidence. Give it a proper one"
            )
        elif site["fn"].support.is_discrete:
            problem = "is discrete. Sum it out, as MixtureSameFamily does"
    if problem:
        raise ValueError(f"model cannot be tempered: {site['name']!r} {problem}.")
