"""Scouts for a posterior: climb to local modes, and fit a Gaussian q to each.

For any q, log Z ≥ ⟨log prior + β log likelihood⟩_q + entropy(q), which is known as the ELBO.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy
from numpy.typing import NDArray

from hamon.posterior.survey import Survey

N_CLIMBERS = 32
N_STEPS = 150
MAX_MODES = 6
MAX_ROTATED = 256  # coordinates


class Gaussians(NamedTuple):
    """Modes, the best first, each with independent coordinates."""

    means: NDArray  # (modes, size)
    scales: NDArray
    log_z: NDArray  # the bound that each gives


def scout(survey: Survey, beta: float) -> Gaussians | None:
    """Half the climbers start from the likeliest draws of the prior, and half from any."""
    if survey.gradient is None:
        return None

    def density(x: NDArray) -> tuple[NDArray, NDArray]:
        value, gradient = survey.gradient(
            (x.astype(survey.dtype), np.full(len(x), beta, survey.dtype))
        )  # type: ignore[misc]
        usable = np.isfinite(value) & np.isfinite(gradient).all(axis=1)
        return np.where(usable, value, -np.inf), np.where(usable[:, None], gradient, 0).astype(
            float
        )

    chosen = np.r_[survey.energies.argsort()[: N_CLIMBERS // 2], : N_CLIMBERS // 2]
    peaks, heights = climb(density, survey.vectors[chosen].astype(float), survey.spread)
    found: list[tuple] = []
    for peak in peaks[np.argsort(-heights)[: np.isfinite(heights).sum()]]:
        if len(found) < MAX_MODES and not any(inside(peak, *mode[:2]) for mode in found):
            found.append(fit(density, peak, survey.spread))
    # A peak can be endlessly high and hold nothing, like the tip of a funnel. A chain that started
    # there would never leave, so drop any that the prior's own draws beat by far.
    from_prior = scipy.special.logsumexp(
        -beta * survey.energies[np.isfinite(survey.energies)]
    ) - np.log(len(survey.energies))
    floor = from_prior + survey.log_prior_constant - 10
    found = sorted((mode for mode in found if mode[2] > floor), key=lambda mode: -mode[2])
    if not found:
        return None
    means, scales, bounds = map(np.array, zip(*found))
    return Gaussians(means, scales, bounds - survey.log_prior_constant)


def climb(density: Callable, x: NDArray, spread: NDArray) -> tuple[NDArray, NDArray]:
    """Step uphill in each coordinate, further while its slope keeps its sign (Rprop)."""
    step = np.tile(spread / 20, (len(x), 1))
    value, gradient = density(x)
    for _ in range(N_STEPS):
        y = x + step * np.sign(gradient)
        new_value, new_gradient = density(y)
        allowed = np.isfinite(new_value)[:, None]
        step = np.minimum(step * np.where(new_gradient * gradient > 0, 1.2, 0.5), spread)
        x, gradient = np.where(allowed, y, x), np.where(allowed, new_gradient, gradient)
        value = np.where(allowed[:, 0], new_value, value)
    return x, value


def fit(density: Callable, mean: NDArray, spread: NDArray) -> tuple[NDArray, NDArray, float]:
    """Widen a tiny Gaussian until each scale² matches the curvature there; then take its ELBO."""
    generator, scale = np.random.default_rng(0), 1e-4 * spread.astype(float)
    for _ in range(24):
        noise = generator.normal(size=(16, len(mean)))
        noise = np.vstack([noise, -noise])
        value, gradient = density(mean + scale * noise)
        curvature = -(gradient * noise).mean(axis=0) * scale / (noise**2).mean(axis=0)
        walled = not np.isfinite(value).all()
        scale = np.minimum(scale * (0.5 if walled else curvature.clip(0.02, 50) ** -0.25), spread)
    noise = generator.normal(size=(256, len(mean)))
    log_q = -(noise**2 / 2 + np.log(scale * np.sqrt(2 * np.pi))).sum(axis=1)
    terms = density(mean + scale * noise)[0] - log_q
    terms = terms[np.isfinite(terms)]  # q is cut off where the density is zero
    if len(terms) < 32:
        return mean, scale, -np.inf
    share = (len(terms) - 3 * np.sqrt(len(terms) * (1 - len(terms) / 256))) / 256
    return mean, scale, terms.mean() - 4 * terms.std() / np.sqrt(len(terms)) + np.log(share)


def principal_axes(survey: Survey, modes: Gaussians | None) -> NDArray | None:
    """Columns along which the best mode is uncorrelated, if the coordinates themselves are not."""
    if modes is None or survey.size > MAX_ROTATED:
        return None
    mean, steps = modes.means[0], np.diag(modes.scales[0])
    points = np.vstack([mean + steps, mean - steps]).astype(survey.dtype)
    ahead, behind = np.split(survey.gradient((points, np.ones(len(points), survey.dtype)))[1], 2)  # type: ignore[misc]
    curvature = (behind - ahead) @ steps  # in units of the mode's scales
    curvature += curvature.T
    if not np.isfinite(curvature).all():
        return None
    least, most = np.linalg.eigvalsh(curvature)[[0, -1]]
    if least < -1e-4 * most or most < 10 * least:
        return None
    # Axes that are orthogonal in units of the prior's spread suit the hotter rungs too.
    units = survey.spread / modes.scales[0]
    axes = survey.spread[:, None] * np.linalg.eigh(curvature * np.outer(units, units))[1]
    return axes.astype(survey.dtype)


def inside(x: NDArray, mean: NDArray, scale: NDArray) -> NDArray:
    """Whether points lie in a ball that holds nearly all of a Gaussian."""
    return (((x - mean) / scale) ** 2).sum(axis=-1) < (np.sqrt(len(mean)) + 3) ** 2
