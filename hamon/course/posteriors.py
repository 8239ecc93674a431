"""Posteriors with exact answers, by closed form, quadrature or enumeration."""

import itertools
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import logsumexp
from jax.scipy.stats import norm
from scipy import special, stats

from hamon.posterior.model import Posterior

SCHOOLS = np.array([[28.0, 8, -3, 7, -1, 1, 18, 12], [15, 10, 16, 11, 9, 11, 10, 18]])  # y and σ
THREE_CLUMPS = np.array([-4.2, -3.9, -3.1, -4.6, 0.1, 0.5, -0.3, 3.8, 4.4, 4.1, 5.0])


class Solved(NamedTuple):
    """A posterior, its log evidence, and for some functions of the draws their exact means."""

    posterior: Posterior
    log_z: float
    means: dict[str, tuple[Callable, float]]


def normal_prior(size: int, sd: Any) -> tuple[Callable, Callable]:
    """``draw_prior`` and ``log_prior`` for independent normals."""
    return lambda key: sd * jax.random.normal(key, (size,)), lambda x: norm.logpdf(x, 0, sd).sum()


def box_prior(size: int, low: float, high: float) -> tuple[Callable, Callable]:
    """The same for a uniform cube."""
    return (
        lambda key: jax.random.uniform(key, (size,), minval=low, maxval=high),
        lambda x: jax.scipy.stats.uniform.logpdf(x, low, high - low).sum(),
    )


@cache
def eight_schools() -> Solved:
    """Rubin's (1981) coaching effects, centred: a funnel in τ."""
    y, sigma = SCHOOLS

    def draw_prior(key: Any) -> dict:
        noise = jax.random.normal(key, (11,))
        mu, tau = 5 * noise[8], 5 * jnp.abs(noise[9] / noise[10])  # their ratio is Cauchy
        return {"mu": mu, "log_tau": jnp.log(tau), "theta": mu + tau * noise[:8]}

    def log_prior(x: dict) -> Any:
        half_cauchy = -jnp.log(np.pi * jnp.cosh(x["log_tau"] - np.log(5)))  # as a density of log τ
        schools = norm.logpdf(x["theta"], x["mu"], jnp.exp(x["log_tau"])).sum()
        return norm.logpdf(x["mu"], 0, 5) + half_cauchy + schools

    # Given τ, the data are normal. The grid has cell edges at τ = 0.1 and τ = 1.
    width = np.log(10) / 2000
    tau = np.exp(width * (np.arange(-20_000, 10_000) + 0.5))
    variance = sigma**2 + tau[:, None] ** 2
    precision, pull = 1 / 25 + (1 / variance).sum(axis=1), (y / variance).sum(axis=1)
    log_p = stats.norm.logpdf(y, 0, np.sqrt(variance)).sum(axis=1) + pull**2 / precision / 2
    mass = np.exp(log_p) / np.sqrt(25 * precision) * stats.halfcauchy.pdf(tau, 0, 5) * tau * width
    functions = {"tau": lambda t: t, "tau < 1": lambda t: t < 1, "tau < 0.1": lambda t: t < 0.1}
    return Solved(
        Posterior(draw_prior, log_prior, lambda x: norm.logpdf(y, x["theta"], sigma).sum()),
        np.log(mass.sum()),
        {
            name: (lambda x, f=f: f(np.exp(x["log_tau"])), mass @ f(tau) / mass.sum())
            for name, f in functions.items()
        },
    )


@cache
def label_switching() -> Solved:
    """Three means that the data cannot tell apart: six modes of equal weight."""
    y = THREE_CLUMPS
    member = np.arange(3)[:, None, None] == np.indices((3,) * len(y)).reshape(len(y), -1).T
    precision, pull = 1 / 25 + 4 * member.sum(axis=2), 4 * member @ y
    log_z = special.logsumexp((pull**2 / precision - np.log(25 * precision)).sum(axis=0) / 2)
    return Solved(
        Posterior(
            *normal_prior(3, 5),
            lambda x: (logsumexp(norm.logpdf(y, x[:, None], 0.5), axis=0) - np.log(3)).sum(),
        ),
        log_z + (stats.norm.logpdf(y, 0, 0.5) - np.log(3)).sum(),
        {
            f"order {order}": (lambda x, order=order: (x.argsort() == order).all(axis=-1), 1 / 6)
            for order in itertools.permutations(range(3))
        },
    )


def _two_gaussians(weights: Any, centres: Any, sds: Any) -> Callable:
    centres, sds = np.array(centres)[:, None], np.array(sds)[:, None]
    return lambda x: logsumexp(np.log(weights) + norm.logpdf(x, centres, sds).sum(axis=1))


@cache
def unequal_modes() -> Solved:
    """Two Gaussians of different widths and weights, far apart in 16 dimensions."""
    weights, centres, sds = [0.7, 0.3], [-3.0, 3.0], [0.5, 0.6]
    logs = np.log(weights) + 16 * stats.norm.logpdf(centres, 0, np.hypot(5, sds))
    return Solved(
        Posterior(*normal_prior(16, 5), _two_gaussians(weights, centres, sds)),
        special.logsumexp(logs),
        {"upper mode": (lambda x: x.mean(axis=-1) > 0, special.softmax(logs)[1])},
    )


@cache
def egg_box() -> Solved:
    """Eighteen sharp peaks, some of them cut by the walls of the prior."""
    cosines = np.cos(5 * np.pi * (np.arange(1000) + 0.5) / 1000)
    return Solved(
        Posterior(*box_prior(2, 0, 10 * np.pi), lambda x: (2 + jnp.cos(x / 2).prod()) ** 5),
        special.logsumexp((2 + np.outer(cosines, cosines)) ** 5) - np.log(1000**2),
        {"left half": (lambda x: x[..., 0] < 4.5 * np.pi, 0.5)},
    )


@cache
def gaussian_shells(size: int) -> Solved:
    """Two thin shells of radius 2."""
    centres = np.outer([-3.5, 3.5], np.eye(size)[0])
    radii = np.linspace(1, 3, 2001)
    areas = 2 * np.pi ** (size / 2) / special.gamma(size / 2) * radii ** (size - 1)
    return Solved(
        Posterior(
            *box_prior(size, -6, 6),
            lambda x: logsumexp(norm.logpdf(jnp.linalg.norm(x - centres, axis=1), 2, 0.1)),
        ),
        np.log(2 * np.trapezoid(areas * stats.norm.pdf(radii, 2, 0.1), radii) / 12.0**size),
        {"right shell": (lambda x: x[..., 0] > 0, 0.5)},
    )


def regression_data() -> tuple[np.ndarray, np.ndarray]:
    """A hundred rows of correlated columns, whose scales differ a hundredfold; and y."""
    generator, lags = np.random.default_rng(0), np.abs(np.subtract.outer(*[np.arange(30)] * 2))
    design = generator.normal(size=(100, 30)) @ np.linalg.cholesky(0.9**lags).T
    design *= np.geomspace(0.1, 10, 30)
    return design, design @ generator.normal(0, 2, 30) + generator.normal(size=100)


@cache
def regression() -> Solved:
    """Thirty coefficients, badly conditioned."""
    design, y = regression_data()
    mean = np.linalg.solve(design.T @ design + np.eye(30) / 4, design.T @ y)
    return Solved(
        Posterior(*normal_prior(30, 2), lambda x: norm.logpdf(y, design @ x).sum()),
        stats.multivariate_normal.logpdf(y, cov=4 * design @ design.T + np.eye(100)),
        {f"x[{i}]": (lambda x, i=i: x[..., i], mean[i]) for i in (0, 29)},
    )


@cache
def funnel() -> Solved:
    """Neal's funnel: v = x[0] has sd 3, and nine more coordinates have sd exp(v / 2).

    It has no prior, so the ladder starts from a reference: for the nine, a spherical Cauchy
    distribution, whose tails cover the funnel's wide mouth but which has no neck.
    """

    def draw(key: Any) -> Any:
        noise = jax.random.normal(key, (11,))
        return jnp.append(3 * noise[0], noise[1:10] / noise[10])

    def log_cauchy(x: Any) -> Any:
        return special.gammaln(5) - 5 * jnp.log(np.pi * (1 + x[1:] @ x[1:]))

    def log_prior(x: Any) -> Any:
        return norm.logpdf(x[0], 0, 3) + log_cauchy(x)

    def log_ratio(x: Any) -> Any:
        return norm.logpdf(x[1:], 0, jnp.exp(x[0] / 2)).sum() - log_cauchy(x)

    neck = {"v < -5": (lambda x: x[..., 0] < -5, stats.norm.cdf(-5 / 3))}
    return Solved(Posterior(draw, log_prior, log_ratio), 0.0, neck)


@cache
def gaussian_path(size: int) -> Solved:
    """From precision 1 to precision 10."""
    posterior = Posterior(*normal_prior(size, 1), lambda x: -4.5 * x @ x)
    return Solved(posterior, -size / 2 * np.log(10), {"x[0]²": (lambda x: x[..., 0] ** 2, 0.1)})


@cache
def spike_and_slab(centre: float) -> Solved:
    """Skilling's (2006) trap: a spike with a hundred times the mass of the slab around it."""
    likelihood = _two_gaussians([100, 1], [centre, 0.0], [0.01, 0.1])
    in_spike = {"spike": (lambda x: np.abs(x - centre).max(axis=-1) < 0.06, 100 / 101)}
    return Solved(Posterior(*box_prior(20, -0.5, 0.5), likelihood), np.log(101), in_spike)
