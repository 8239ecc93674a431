"""Posteriors that were written after the sampler, and were never used to tune it."""

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.stats import cauchy, norm
from scipy import special, stats

from hamon import Posterior
from hamon.course.posteriors import Solved, normal_prior


def banana() -> Solved:
    """Three curved ridges, x[2k + 1] ≈ x[2k]², each a one-dimensional integral."""
    u = np.linspace(-12, 12, 24_001)
    mass = (
        stats.norm.pdf(u, 0, 2) * stats.norm.pdf(1, u) * stats.norm.pdf(u**2, 0, np.hypot(2, 0.2))
    )

    def log_likelihood(x):
        return (norm.logpdf(1, x[::2]) + norm.logpdf(x[1::2], x[::2] ** 2, 0.2)).sum()

    mean = {"x[0]": (lambda x: x[..., 0], np.average(u, weights=mass))}
    return Solved(
        Posterior(*normal_prior(6, 2), log_likelihood), 3 * np.log(np.trapezoid(mass, u)), mean
    )


def lighthouse() -> Solved:
    """A Cauchy location and log scale, from two clumps of data."""
    y = np.array([-8.3, -7.9, -8.1, -7.6, 0.4, 11.8, 12.1, 12.5, 12.2, 11.9])
    centre, log_scale = np.meshgrid(np.arange(-60, 60, 0.02), np.arange(-6, 5, 0.02))
    log_p = sum(stats.cauchy.logpdf(one, centre, np.exp(log_scale)) for one in y)
    mass = np.exp(log_p) * stats.norm.pdf(centre, 0, 10) * stats.norm.pdf(log_scale) * 0.02**2
    posterior = Posterior(
        *normal_prior(2, np.array([10.0, 1.0])),
        lambda x: cauchy.logpdf(y, x[0], jnp.exp(x[1])).sum(),
    )
    mean = {"centre": (lambda x: x[..., 0], np.average(centre, weights=mass))}
    return Solved(posterior, np.log(mass.sum()), mean)


def periodogram() -> Solved:
    """A sine wave seen at 16 uneven times, whose frequency has dozens of narrow aliases."""
    generator = np.random.default_rng(1)
    t = np.sort(generator.uniform(0, 40, 16))
    y = 1.2 * np.sin(2.3 * t + 1) + 0.7 * generator.normal(size=16)

    def log_likelihood(x):
        phase = jnp.exp(x[0]) * t
        return norm.logpdf(y, x[1] * jnp.sin(phase) + x[2] * jnp.cos(phase), 0.7).sum()

    # Given the frequency, the data are normal.
    log_rate = np.arange(-3.5, 3.5, 5e-5)
    covariance = np.cos(np.exp(log_rate)[:, None, None] * (t - t[:, None])) + 0.49 * np.eye(16)
    log_p = -(np.linalg.inv(covariance) @ y @ y + np.linalg.slogdet(2 * np.pi * covariance)[1]) / 2
    mass = np.exp(log_p) * stats.norm.pdf(log_rate, 0, 0.7) * 5e-5
    mean = {"log rate": (lambda x: x[..., 0], np.average(log_rate, weights=mass))}
    posterior = Posterior(*normal_prior(3, np.array([0.7, 1, 1])), log_likelihood)
    return Solved(posterior, np.log(mass.sum()), mean)


def logistic_problem(n_rows: int) -> tuple[Posterior, np.ndarray]:
    """A logistic regression with 25 coefficients, and its rows times their labels of ±1."""
    generator = np.random.default_rng(0)
    rows = generator.normal(size=(n_rows, 25))
    chance = special.expit(rows @ generator.normal(0, 0.5, 25))
    signed = np.where(generator.random(n_rows) < chance, 1, -1)[:, None] * rows
    return Posterior(*normal_prior(25, 2.5), lambda w: jax.nn.log_sigmoid(signed @ w).sum()), signed


def logistic() -> Solved:
    """So many data make it nearly normal, and importance sampling then gives log Z to 0.002."""
    (posterior, signed), mode = logistic_problem(10_000), np.zeros(25)
    for _ in range(12):  # Newton's method
        wrong = special.expit(-signed @ mode)
        covariance = np.linalg.inv(signed.T * wrong * (1 - wrong) @ signed + np.eye(25) / 6.25)
        mode += covariance @ (wrong @ signed - mode / 6.25)
    proposal = stats.multivariate_normal(mode, 1.02 * covariance, seed=0)
    w = proposal.rvs(40_000)
    logs = np.concatenate([special.log_expit(x @ signed.T).sum(axis=1) for x in np.split(w, 40)])
    logs += stats.norm.logpdf(w, 0, 2.5).sum(axis=1) - proposal.logpdf(w)
    means = {
        f"w[{i}]": (lambda x, i=i: x[..., i], special.softmax(logs) @ w[:, i]) for i in range(25)
    }
    return Solved(posterior, special.logsumexp(logs) - np.log(len(w)), means)


HELD_OUT = {
    "banana": banana,
    "lighthouse": lighthouse,
    "periodogram": periodogram,
    "logistic regression, 10,000 rows": logistic,
}
