"""A first look at a posterior through draws from its prior, which also catches the usual slips."""

from collections.abc import Callable
from functools import cached_property, lru_cache
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import scipy
from jax import Array
from numpy.typing import NDArray

from hamon.engine.batches import batched
from hamon.engine.groups import rows
from hamon.posterior.model import Posterior
from hamon.posterior.tracing import checked_example, fingerprint

N_DRAWS = 4096
N_TRIED = 512  # of those, how many get their likelihood


class Survey:
    """What is worked out once for a posterior. Points are lists of leaves, with chains first."""

    def __init__(self, posterior: Posterior, fingerprint: int) -> None:
        self.posterior, self.fingerprint = posterior, fingerprint
        example = checked_example(posterior)
        self.leaves = jax.tree.leaves(example)
        self.structure: Any = jax.tree.structure(example)
        self.size = sum(leaf.size for leaf in self.leaves)
        self.dtype = np.dtype(jnp.result_type(float))
        self.continuous = all(jnp.issubdtype(leaf.dtype, jnp.floating) for leaf in self.leaves)

        n_draws = int(np.clip(2**18 // self.size, N_TRIED, N_DRAWS))
        self.draw = batched(self._draw, n_draws)
        self.log_prior = batched(lambda x: jnp.asarray(posterior.log_prior(self.tree(x))), n_draws)
        self.log_likelihood = batched(
            lambda x: self.dtype.type(0) + posterior.log_likelihood(self.tree(x)), 32
        )
        constrain = posterior.constrain
        self.constrain = constrain and batched(lambda x: constrain(self.tree(x)), 512)
        self.points = self.prior_draws(np.random.default_rng(0), n_draws)
        self.vectors = self.flatten(self.points)
        if (self.vectors == self.vectors[0]).all():
            raise ValueError("draw_prior gives the same x for every key; draw with jax.random.")
        low, high = np.quantile(self.vectors, [0.16, 0.84], axis=0)
        self.spread = np.where(high > low, (high - low) / 2, 1).astype(self.dtype)
        if self.continuous:
            self._check_that_the_prior_keeps_its_draws()
        self.energies = self.energy(rows(self.points, np.s_[:N_TRIED]))
        if np.isinf(self.energies).all():
            self.energies = self.energy(self.points)
        if np.isinf(self.energies).all() or np.isneginf(self.energies).any():
            value = self.log_likelihood(rows(self.points, [self.energies.argmin()]))[0]
            raise ValueError(
                f"log_likelihood is {value} for draws from the prior, and must be finite for some "
                "and never +inf. Check the data for NaN, and that the prior covers what they allow."
            )

    def __reduce__(self) -> tuple:
        return survey_of, (self.posterior,)

    def tree(self, leaves: Any) -> Any:
        """A list of leaves as the user's pytree."""
        return self.structure.unflatten(leaves)

    def flatten(self, points: list) -> NDArray:
        """Points as ``(chains, size)``."""
        return np.hstack([x.reshape(len(x), -1) for x in points]).astype(self.dtype)

    def unflatten(self, vectors: Any) -> list:
        """The inverse of ``flatten``, with any leading axes, in NumPy or JAX."""
        ends = np.cumsum([leaf.size for leaf in self.leaves])
        return [
            vectors[..., end - x.size : end]
            .reshape((*vectors.shape[:-1], *x.shape))
            .astype(x.dtype)
            for x, end in zip(self.leaves, ends)
        ]

    def energy(self, points: list) -> NDArray:
        """−log likelihood. A likelihood that is NaN counts as zero."""
        values = self.log_likelihood(points).astype(float)
        return np.where(np.isnan(values), np.inf, -values)

    def prior_draws(self, generator: np.random.Generator, n: int) -> list:
        """Draws, less the rare ones that floating point puts on the edge of the support."""
        points = self.draw(generator.integers(2**32, size=(n, 2), dtype=np.uint32))
        log_prior = self.log_prior(points)
        fine = np.isfinite(log_prior) & np.isfinite(self.flatten(points)).all(axis=1)
        if fine.mean() >= 0.99:
            return rows(points, fine)
        overflowed = ~np.isfinite(self.flatten(points)) | (np.abs(self.flatten(points)) > 85)
        where = self._name(overflowed[~fine].mean(axis=0).argmax())
        raise ValueError(
            f"log_prior is {log_prior[~fine][0]} for {1 - fine.mean():.0%} of the prior's draws. "
            + (
                f"The prior of x{where} is so vague that they overflow; narrow it, or call "
                "jax.config.update('jax_enable_x64', True)."
                if overflowed[~fine].any()
                else "draw_prior and log_prior must describe the same prior."
            )
        )

    @cached_property
    def gradient(self) -> Callable | None:
        """For ``(chains, size)`` and their β: the log density and its gradient, if JAX has one."""

        def log_density(vector: Array, beta: Array) -> Array:
            return self.posterior.log_density(self.tree(self.unflatten(vector)), beta)

        function = batched(lambda pair: jax.value_and_grad(log_density)(*pair), 32)
        try:
            self.continuous and function((self.vectors[:1], np.ones(1, self.dtype)))
        except (TypeError, ValueError, NotImplementedError):
            return None
        return function if self.continuous else None

    @cached_property
    def cost(self) -> int:
        """Roughly the work of one move, from XLA's count of the operations in the likelihood."""
        analysis = (
            jax.jit(lambda x: self.posterior.log_likelihood(x))
            .lower(self.tree(self.leaves))
            .cost_analysis()
            or {}
        )
        return int(
            4 * analysis.get("flops", 0)
            + 100 * analysis.get("transcendentals", 0)
            + 300 * self.size
            + 5000
        )

    @cached_property
    def log_prior_constant(self) -> float:
        """An upper bound on log ∫ exp(log_prior), which is its mean plus the prior's entropy.

        The entropies of the coordinates add up to at least that, and the gaps between their sorted
        draws give them (Vasicek, 1976).
        """
        if self.posterior.normalised:
            return 0.0
        ordered, n = np.sort(self.vectors.astype(float), axis=0), len(self.vectors)
        gaps = np.log(np.maximum(ordered[4:] - ordered[:-4], 1e-300)).mean(axis=0)
        entropy = np.sum(gaps - scipy.special.digamma(4) + scipy.special.digamma(n + 1))
        slack = 3 * np.sqrt(self.size / n) + 20 * self.size / n
        return float(self.log_prior(self.points).mean() + entropy + slack)

    def _name(self, coordinate: Any) -> str:
        """The path in x of the leaf that holds a coordinate."""
        paths = [
            jax.tree_util.keystr(x) for x, _ in jax.tree.leaves_with_path(self.tree(self.leaves))
        ]
        return np.repeat(paths, [leaf.size for leaf in self.leaves])[coordinate]

    def _draw(self, seed: Array) -> list:
        key = jax.random.wrap_key_data(seed, impl="threefry2x32")
        return [jnp.asarray(x) for x in jax.tree.leaves(self.posterior.draw_prior(key))]

    def _check_that_the_prior_keeps_its_draws(self) -> None:
        """Metropolis steps on ``log_prior`` must leave the distribution of the draws alone."""
        generator, x = np.random.default_rng(0), self.vectors
        before = log_p = self.log_prior(self.points)
        for step in np.tile([2.4, 0.8], 12) / np.sqrt(self.size):
            y = x + self.spread * (generator.uniform(-1.7, 1.7, x.shape) * step).astype(self.dtype)
            log_q = self.log_prior(self.unflatten(y))
            accepted = log_q - log_p > -generator.exponential(size=len(x))
            x, log_p = np.where(accepted[:, None], y, x), np.where(accepted, log_q, log_p)

        def features(x: NDArray, log_p: NDArray) -> NDArray:
            u = np.tanh((x - np.median(self.vectors, axis=0)) / (2 * self.spread))
            level = np.tanh((log_p - np.median(before)) / (2 * before.std() + 1e-3))
            return np.column_stack([u, u**2, (u**2).mean(axis=1), level])

        change = features(x, log_p) - features(self.vectors, before)
        z = np.abs(change.sum(axis=0)) / np.sqrt((change**2).sum(axis=0) + 1e-6)
        if z.max() > 6:
            worst = self._name(z[:-2].argmax() % self.size)
            raise ValueError(
                f"draw_prior and log_prior describe different distributions ({z.max():.0f} "
                f"standard errors apart, most of all in x{worst}). Check their scales, any "
                "Jacobian, and that log_prior is -inf wherever draw_prior never draws."
            )


_surveys = lru_cache(16)(Survey)


def survey_of(posterior: Posterior) -> Survey:
    """The survey of a posterior as it is now. If its data have changed, a new one is made."""
    return _surveys(posterior, fingerprint(posterior))
