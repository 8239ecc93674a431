"""NumPyro models in their usual style, against closed forms and enumeration."""

import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
from scipy import special, stats
from support import Z, key

from hamon import Posterior, nrpt

generator = np.random.default_rng(0)


def assert_close(run, log_z, name, mean):
    assert run.reasons == []
    assert abs(run.log_z - log_z) < Z * run.log_z_error
    assert abs(run.report[name].mean - mean) < Z * run.report[name].mcse


def test_a_hierarchical_model():
    def model(group, y=None):
        mu = numpyro.sample("mu", dist.Normal(0, 3))
        tau = numpyro.sample("tau", dist.HalfNormal(1))
        sigma = numpyro.sample("sigma", dist.Uniform(0.2, 3))
        with numpyro.plate("groups", 4):
            effect = numpyro.sample("effect", dist.Normal(mu, tau))
        numpyro.deterministic("ratio", tau / sigma)
        with numpyro.plate("rows", len(group)):
            numpyro.sample("y", dist.Normal(effect[group], sigma), obs=y)

    group = np.arange(20) % 4
    y = generator.normal(size=4)[group] + 0.7 * generator.normal(size=20)
    run = nrpt(key(0), Posterior.from_numpyro(model, group, y=y))

    # Given τ and σ, the data are normal.
    tau, sigma = (
        x[..., None, None] for x in np.meshgrid(np.arange(0.02, 5, 0.04), np.arange(0.21, 3, 0.02))
    )
    covariance = 9 + tau**2 * (group == group[:, None]) + sigma**2 * np.eye(20)
    log_p = -(np.linalg.inv(covariance) @ y @ y + np.linalg.slogdet(2 * np.pi * covariance)[1]) / 2
    mass = np.exp(log_p) * stats.halfnorm.pdf(tau[..., 0, 0]) / 2.8 * 0.04 * 0.02
    assert_close(run, np.log(mass.sum()), "tau", np.average(tau[..., 0, 0], weights=mass))
    np.testing.assert_allclose(run.draws["ratio"], run.draws["tau"] / run.draws["sigma"], 1e-5)
    assert set(run.draws) == {"mu", "tau", "sigma", "effect", "ratio"}


def test_a_mixture_with_a_simplex():
    def model(y):
        weights = numpyro.sample("weights", dist.Dirichlet(jnp.array([1.0, 2.0, 3.0])))
        with numpyro.plate("components", 3):
            means = numpyro.sample("means", dist.Normal(0, 4))
        with numpyro.plate("rows", len(y)):
            numpyro.sample(
                "y", dist.MixtureSameFamily(dist.Categorical(weights), dist.Normal(means, 1)), obs=y
            )

    y = np.array([-5.2, -4.1, -4.8, 0.3, -0.4, 4.4, 5.1, 3.7, 4.9])
    run = nrpt(key(0), Posterior.from_numpyro(model, y))

    member = np.arange(3)[:, None, None] == np.indices((3,) * 9).reshape(9, -1).T
    count, alpha = member.sum(axis=2), np.array([[1], [2], [3]])
    terms = (member @ y) ** 2 / (count + 1 / 16) / 2 - np.log(1 + 16 * count) / 2
    logs = (terms + special.gammaln(alpha + count) - special.gammaln(alpha)).sum(axis=0)
    log_z = (
        special.logsumexp(logs)
        + special.gammaln(6)
        - special.gammaln(15)
        + stats.norm.logpdf(y).sum()
    )
    assert_close(run, log_z, "weights[0]", special.softmax(logs) @ (1 + count[0]) / 15)
    np.testing.assert_allclose(run.draws["weights"].sum(axis=2), 1, 1e-5)


def test_a_constraint_that_depends_on_another_site_and_a_factor():
    def model():
        top = numpyro.sample("top", dist.Uniform(0, 1))
        numpyro.deterministic("undefined", jnp.log(top - 0.5))
        numpyro.factor("tilt", jnp.log(numpyro.sample("x", dist.Uniform(0, top))))

    assert_close(nrpt(key(0), Posterior.from_numpyro(model)), np.log(1 / 4), "top", 2 / 3)


def test_a_prior_that_overflows_is_named():
    def model():
        numpyro.sample("y", dist.Normal(0, numpyro.sample("sd", dist.Gamma(0.01, 0.01))), obs=1.0)

    with pytest.raises(ValueError, match=r"\['sd'\] is so vague"):
        nrpt(key(0), Posterior.from_numpyro(model))


@pytest.mark.parametrize(
    ("prior", "options", "message"),
    [
        (dist.ImproperUniform(dist.constraints.real, (), ()), {}, "'x' has an improper"),
        (dist.Normal().mask(False), {}, "'x' has an improper"),
        (dist.Poisson(3), {}, "'x' is discrete"),
        (dist.Normal(), {"subsample": 2}, "'rows' subsamples"),
        (dist.Normal(), {"y": None}, "no observed site"),
    ],
)
def test_a_model_that_cannot_be_tempered_is_refused(prior, options, message):
    def model(y=0.0, subsample=None):
        x = numpyro.sample("x", prior)
        with numpyro.plate("rows", 5, subsample):
            numpyro.sample("y", dist.Normal(x), obs=y)

    with pytest.raises(ValueError, match=message):
        Posterior.from_numpyro(model, **options)
