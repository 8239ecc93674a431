"""The square lattice with J = 1 and no field, where formulas replace sums."""

from typing import NamedTuple

import numpy as np
import scipy

from hamon.engine.inputs import as_beta, as_count

CRITICAL_BETA = float(np.log(1 + np.sqrt(2)) / 2)
"""β_c = ln(1 + √2) / 2, for the infinite square lattice with J = 1 and no field."""


class Thermodynamics(NamedTuple):
    """log Z, the mean energy, and the heat capacity C = β² Var(E)."""

    log_z: float
    energy: float
    heat_capacity: float


def kaufman(shape: int | tuple[int, int], beta: float) -> Thermodynamics:
    """Totals for the torus ``Ising.lattice(shape, periodic=True)``; one length means a square.

    Kaufman (1949) gives Z = ½ (2 sinh 2β)^(mn/2) Σ± [Π_odd + Π_even] of 2 cosh(mγₖ/2) and
    2 sinh(mγₖ/2), for k < 2n, where cosh γₖ = cosh 2β coth 2β − cos(πk/n).

    >>> round(kaufman(4, CRITICAL_BETA).log_z, 6)
    15.521915
    """
    if np.shape(shape) not in ((), (2,)):
        raise ValueError(f"shape is {shape}; give one length, or two.")
    rows, columns = (as_count("shape", length, 2) for length in np.broadcast_to(shape, 2))
    beta, n_sites = as_beta(beta), rows * columns
    if beta < 1e-9:  # from here down, and from 20 up, the first terms of the series are exact
        return Thermodynamics(n_sites * float(np.log(2)), 0.0, 0.0)
    if beta > 20:
        return Thermodynamics(float(np.log(2)) + 2 * n_sites * beta, -2.0 * n_sites, 0.0)

    def log_z(beta: complex) -> complex:
        sinh = np.sinh(2 * beta)
        half_angles = np.pi * np.arange(2 * columns) / (2 * columns)
        # cosh γ − 1, arranged so that nothing cancels near the critical point
        excess = (sinh - 1) ** 2 / sinh + 2 * np.sin(half_angles) ** 2
        gamma = 2 * np.arcsinh(np.sqrt(excess / 2))
        gamma[0] = 2 * beta + np.log(np.tanh(beta))  # changes sign at the critical point
        logs, products = [], []
        for x in (rows * gamma[1::2] / 2, rows * gamma[::2] / 2):
            sign = np.where(x.real < 0, -1, 1)
            decay = np.exp(-2 * sign * x)
            logs.append(np.sum(sign * x + np.log(1 + decay)))  # log Π 2 cosh x
            products.append(1 + np.prod(np.tanh(x)))
        total = products[0] + np.exp(logs[1] - logs[0]) * products[1]
        return n_sites / 2 * np.log(2 * sinh) + logs[0] + np.log(total / 2)

    def energy(beta: float) -> float:
        # A tiny imaginary step gives a derivative with no rounding error.
        return float(-log_z(beta + 1e-30j).imag / 1e-30)

    step = 1e-4 * beta / max(rows, columns)
    variance = (energy(beta - step) - energy(beta + step)) / (2 * step)
    return Thermodynamics(float(log_z(beta).real), energy(beta), beta**2 * max(variance, 0.0))


class Limit(NamedTuple):
    """Per spin: log Z, the mean energy, and the spontaneous magnetization."""

    log_z: float
    energy: float
    magnetization: float


def onsager(beta: float) -> Limit:
    """Values per spin on the infinite square lattice (Onsager, 1944; Yang, 1952).

    >>> round(onsager(CRITICAL_BETA).energy ** 2, 9)
    2.0
    """
    beta = as_beta(beta)
    if beta == 0:
        return Limit(float(np.log(2)), 0.0, 0.0)
    tanh = np.tanh(2 * beta)
    sech_squared = 1 - tanh**2
    gap = 2 * tanh**2 - 1  # the modulus κ = 2 sinh 2β / cosh² 2β has κ² = 1 − gap²

    def integrand(angle: float) -> float:
        return np.log((1 + np.hypot(np.cos(angle), gap * np.sin(angle))) / 2)

    log_z = (
        np.logaddexp(2 * beta, -2 * beta) + scipy.integrate.quad(integrand, 0, np.pi / 2)[0] / np.pi
    )
    elliptic = gap * scipy.special.ellipkm1(gap**2) if gap else 0.0
    order = (1 - (sech_squared / tanh**2) ** 2) ** (1 / 8) if beta > CRITICAL_BETA else 0.0
    return Limit(float(log_z), float(-(1 + 2 / np.pi * elliptic) / tanh), float(order))
