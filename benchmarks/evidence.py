"""Wall time to log Z within ±0.05, in a new process and with compiling, for us and for the peers.

Each peer gets what it needs: the nested samplers a NumPy likelihood and a map from the unit cube
(for eight schools, the non-centred one), and enough points for that error; SMC a step size and a
mass matrix at each temperature, and the fewest particles that reach it.
"""

import json
import subprocess
import sys
import time

START = time.perf_counter()

import numpy as np  # noqa: E402
from scipy import special  # noqa: E402

GOAL, TIME_LIMIT = 0.05, 30
TARGETS = ("eight_schools", "label_switching", "egg_box", "unequal_modes", "regression")


def log_normal(x, mean, sd):
    return -(((x - mean) / sd) ** 2) / 2 - np.log(sd * np.sqrt(2 * np.pi))


def on_the_cube(name):
    """The number of dimensions, the map from the cube, and the log likelihood."""
    from hamon.course import posteriors as known

    def normal(sd):
        return lambda u: sd * special.ndtri(u)

    def schools(u):
        z = special.ndtri(u)
        return np.r_[5 * z[8] + 5 * np.tan(np.pi * u[9] / 2) * z[:8], u[8:]]

    def labels(x):
        return np.logaddexp.reduce(
            log_normal(known.THREE_CLUMPS, x[:, None], 0.5) - np.log(3)
        ).sum()

    def modes(x):
        return np.logaddexp(
            np.log(0.7) + log_normal(x, -3, 0.5).sum(), np.log(0.3) + log_normal(x, 3, 0.6).sum()
        )

    design, y = known.regression_data()
    return {
        "eight_schools": (10, schools, lambda x: log_normal(x[:8], *known.SCHOOLS).sum()),
        "label_switching": (3, normal(5), labels),
        "egg_box": (2, lambda u: 10 * np.pi * u, lambda x: (2 + np.cos(x / 2).prod()) ** 5),
        "unequal_modes": (16, normal(5), modes),
        "regression": (30, normal(2), lambda x: log_normal(y, design @ x, 1).sum()),
    }[name]


def nrpt(name, posterior):
    import jax

    import hamon

    run = hamon.nrpt(jax.random.key(0), posterior)
    return run.log_z, run.log_z_error if run.converged else np.inf


def dynesty(name, posterior):
    """Its error is √(H / live points), so a small run first finds the information H, untimed."""
    global START
    from dynesty import NestedSampler

    size, transform, log_likelihood = on_the_cube(name)
    n_live = 100
    for _ in range(2):
        sampler = NestedSampler(
            log_likelihood, transform, size, n_live, rstate=np.random.default_rng(0)
        )
        started = time.perf_counter()
        sampler.run_nested(print_progress=False)
        if n_live == 100:
            START += time.perf_counter() - started
        n_live = max(101, int(sampler.results.information[-1] / GOAL**2))
    return sampler.results.logz[-1], sampler.results.logzerr[-1]


def nautilus(name, posterior):
    from nautilus import Sampler

    size, transform, log_likelihood = on_the_cube(name)
    sampler = Sampler(transform, log_likelihood, size, n_live=500, seed=0)
    sampler.run(n_eff=1 / GOAL**2)
    return sampler.log_z, sampler.n_eff**-0.5


def smc(name, posterior):
    """It has no error bar, so twelve more keys give one, untimed. Only the last size is timed."""
    global START
    import blackjax
    import jax
    import jax.numpy as jnp
    from jax.flatten_util import ravel_pytree

    unravel = ravel_pytree(posterior.draw_prior(jax.random.key(0)))[1]
    log_prior, log_likelihood = (
        lambda x, f=f: f(unravel(x)) for f in (posterior.log_prior, posterior.log_likelihood)
    )

    def step(carry):
        key, state, log_z = carry
        key, own = jax.random.split(key)
        gradients = jax.vmap(
            jax.grad(lambda x: log_prior(x) + state.tempering_param * log_likelihood(x))
        )(state.particles)
        variances = jnp.minimum(
            state.particles.var(axis=0), 0.45 / jnp.median(gradients**2, axis=0)
        )
        settings = {"step_size": 0.25, "inverse_mass_matrix": variances, "num_integration_steps": 8}
        sampler = blackjax.adaptive_tempered_smc(
            log_prior, log_likelihood, blackjax.hmc.build_kernel(), blackjax.hmc.init,
            blackjax.smc.extend_params(settings), blackjax.smc.resampling.systematic, 0.7,
            num_mcmc_steps=3,
        )  # fmt: skip
        state, info = sampler.step(own, state)
        return key, state, log_z + info.log_likelihood_increment

    def run(key, n):
        one, other = jax.random.split(key)
        particles = jax.vmap(lambda key: ravel_pytree(posterior.draw_prior(key))[0])(
            jax.random.split(one, n)
        )
        start = (other, blackjax.smc.tempered.init(particles), jnp.zeros(()))
        return jax.lax.while_loop(lambda carry: carry[1].tempering_param < 1, step, start)[2]

    imported, n = time.perf_counter() - START, 500
    while True:
        compiled, started = jax.jit(lambda key, n=n: run(key, n)), time.perf_counter()
        first = float(compiled(jax.random.key(0)))
        elapsed = time.perf_counter() - started
        spread = np.std([compiled(jax.random.key(seed)) for seed in range(1, 13)], ddof=1)
        if spread <= GOAL:
            START = time.perf_counter() - elapsed - imported
            return first, spread
        n *= int(np.clip(np.ceil((spread / GOAL) ** 2), 2, 16))


def posteriors() -> None:
    from report import heading, row

    samplers = {
        "nrpt": "`nrpt`",
        "dynesty": "dynesty",
        "nautilus": "nautilus",
        "smc": "BlackJAX SMC",
    }
    heading(
        "Seconds to log Z within ±0.05, and the miss",
        "Target",
        *samplers.values(),
        "Ratio",
        "Ours (MB)",
    )
    ratios = []
    for name in TARGETS:
        cells, times, peaks = [], [], []
        for sampler in samplers:
            command, limit = (
                [sys.executable, "-Wignore", __file__, sampler, name],
                TIME_LIMIT * (1 + (sampler == "smc")),
            )
            try:
                output = subprocess.run(
                    command, stdout=subprocess.PIPE, check=True, timeout=limit
                ).stdout
                seconds, miss, error, peak = json.loads(output.splitlines()[-1])
            except subprocess.TimeoutExpired:
                seconds, miss, error, peak = np.inf, np.nan, np.nan, np.nan
            right = abs(miss) < 3 * GOAL and error < 1.5 * GOAL
            cells.append(
                f"{seconds:.1f} ({miss:+.2f}){'' if right else ', wrong'}"
                if seconds < np.inf
                else "unfinished"
            )
            times.append(seconds if right else np.inf)
            peaks.append(peak)
        ratios.append(min(TIME_LIMIT, *times[1:]) / times[0])
        row(
            name.replace("_", " "),
            *cells,
            f"{'over ' * (min(times[1:]) > TIME_LIMIT)}{ratios[-1]:.1f}×",
            peaks[0],
        )
    print(f"\nGeometric mean of the ratios: {np.exp(np.log(ratios).mean()):.1f}×.")


if __name__ == "__main__":
    from pathlib import Path

    from report import peak_megabytes

    sys.path.insert(0, str(Path(__file__).parents[1]))
    before = time.perf_counter()
    from hamon.course import posteriors as known

    imported = time.perf_counter()
    solved = getattr(known, sys.argv[2])()
    # Nobody pays for the exact answer, and the nested samplers do not pay for importing JAX.
    START += time.perf_counter() - (imported if sys.argv[1] in ("nrpt", "smc") else before)
    log_z, error = globals()[sys.argv[1]](sys.argv[2], solved.posterior)
    seconds = time.perf_counter() - START
    print(json.dumps([seconds, float(log_z - solved.log_z), float(error), peak_megabytes()]))
