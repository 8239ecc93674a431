"""What a model's numbers say before any sampling: do couplings or biases rule?"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from hamon.engine.display import Result, Table
from hamon.engine.inputs import as_beta
from hamon.ising.model import Ising


@dataclass(frozen=True, repr=False)
class EnergyBalance(Result):
    """The sizes of the two terms of the energy.

    Attributes:
        bias_energy_spread: β (max|b| − min|b|).
        coupling_energy_per_spin: β times the mean over spins of Σⱼ|Jᵢⱼ|.
        ratio: coupling energy over spread; inf if every bias has the same size.
        bias_energy_per_spin: β times the mean size of a bias.
        regime: ``"couplings"`` if their energy per spin is over twice that of the biases,
            ``"biases"`` if it is under half, and otherwise ``"balanced"``. The spread cannot
            decide this, because it is blind to a uniform field.
    """

    bias_energy_spread: float
    coupling_energy_per_spin: float
    ratio: float
    bias_energy_per_spin: float
    regime: str

    def _table(self) -> Table:
        rows = [
            ("coupling energy per spin", f"{self.coupling_energy_per_spin:.4f}"),
            ("bias energy per spin", f"{self.bias_energy_per_spin:.4f}"),
            ("bias energy spread", f"{self.bias_energy_spread:.4f}"),
            ("ratio (coupling / spread)", f"{self.ratio:.4f}"),
        ]
        return Table(f"Energy balance: {self.regime}", rows)


def energy_balance(
    biases: ArrayLike, edges: ArrayLike, weights: ArrayLike, beta: float = 1.0
) -> EnergyBalance:
    """Compare the pull of a typical spin's neighbours with the pull of its bias.

    >>> energy_balance([10, -10], [(0, 1)], [0.01]).regime
    'biases'
    """
    model, beta = Ising(biases, edges, weights), as_beta(beta)
    sizes = np.abs(model.biases)
    spread, bias = float(np.ptp(sizes)), float(sizes.mean())
    coupling = float(2 * np.abs(model.weights).sum() / model.n_spins)
    ratio = coupling / spread if spread else np.inf if coupling else np.nan
    regime = "couplings" if coupling > 2 * bias else "biases" if bias > 2 * coupling else "balanced"
    return EnergyBalance(beta * spread, beta * coupling, ratio, beta * bias, regime)
