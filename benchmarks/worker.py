"""Time one library on one job, in a process of its own, and print the figures as JSON.

`hamon` is ours if run.py put the repository on PYTHONPATH, and otherwise PyPI's.
"""

import importlib
import json
import sys
import time

import jax
import jax.numpy as jnp
import numpy as np
from report import peak_megabytes

KEY = jax.random.key(0)


def node_program(library, model):
    """THRML, PyPI's hamon and our node front all take the same calls."""
    core, models = (importlib.import_module(library + end) for end in ("", ".models"))
    nodes = [core.SpinNode() for _ in model["biases"]]
    edges = [(nodes[i], nodes[j]) for i, j in model["edges"].tolist()]
    values = (jnp.asarray(model[name]) for name in ("biases", "weights", "beta"))
    ebm, colours = models.IsingEBM(nodes, edges, *values), model["colours"]
    members = (np.flatnonzero(colours == colour).tolist() for colour in range(colours.max() + 1))
    blocks = [core.Block([nodes[i] for i in block]) for block in members]
    return core, ebm, blocks, models.IsingSamplingProgram(ebm, blocks, [])


def random_start(blocks, *batch):
    generator = np.random.default_rng(0)
    return [jnp.asarray(generator.random((*batch, len(block))) < 0.5) for block in blocks]


def our_model(model):
    import hamon

    return hamon, hamon.Ising(model["biases"], model["edges"], model["weights"])


def dwave_model(model):
    import dimod

    couplings = (*model["edges"].T, -model["weights"])
    return dimod.BQM.from_numpy_vectors(-model["biases"], couplings, 0, "SPIN")


def gibbs(who, model, chains, sweeps, warmup=0):
    """A function that runs the chains and records every sweep."""
    beta = float(model["beta"])
    if who in ("sample", "energy"):
        hamon, ising = our_model(model)
        schedule, read = hamon.SamplingSchedule(warmup, sweeps), "up" if who == "sample" else who
        return lambda: getattr(hamon.sample(KEY, ising, beta, schedule, n_chains=chains), read)
    if who == "dwave":  # it cannot record, so it is let off that part of the work
        from dwave.samplers import SimulatedAnnealingSampler

        bqm, sampler = dwave_model(model), SimulatedAnnealingSampler()
        options = {"beta_schedule_type": "custom", "beta_schedule": [beta], "num_reads": chains}
        options |= {"num_sweeps_per_beta": sweeps - 1, "proposal_acceptance_criteria": "Gibbs"}
        return lambda: sampler.sample(bqm, **options).record.sample
    core, ebm, blocks, program = node_program("thrml" if who == "thrml" else "hamon", model)
    schedule, observed = core.SamplingSchedule(warmup, sweeps, 1), [core.Block(ebm.nodes)]

    def draw(key, init):
        return core.sample_states(key, program, schedule, init, [], observed)[0]

    init = random_start(blocks, *[chains] * (chains > 1))
    if who == "sample_states":
        return lambda: draw(KEY, init)
    compiled = jax.jit(jax.vmap(draw) if chains > 1 else draw)
    keys = jax.random.split(KEY, chains) if chains > 1 else KEY
    return lambda: compiled(keys, init)


def tempering(who, model, rounds, ladders):
    """A function that runs the given ladder, records the target, and returns the round trips."""
    betas = model["betas"]
    if who == "nrpt":
        hamon, ising = our_model(model)
        arguments = (KEY, ising, betas[-1], hamon.SamplingSchedule(0, rounds + 1))
        return lambda: hamon.nrpt(*arguments, betas=betas, n_ladders=ladders).round_trips
    from hamon.nrpt import nrpt

    from hamon import NRPTStateObserver

    _, ebm, blocks, program = node_program("hamon", model)
    init, observer = random_start(blocks, len(betas)), NRPTStateObserver()

    def run():
        stats = nrpt(KEY, ebm, program, init, [], rounds, 1, jnp.asarray(betas), observer=observer)
        return int(stats[1]["round_trip_diagnostics"]["round_trips_per_chain"].sum())

    return run


def converging(who, model):
    """A function that runs `nrpt` with no settings, and returns its log Z and that one's error."""
    hamon, ising = our_model(model)

    def run():
        run = hamon.nrpt(KEY, ising.replace(), float(model["beta"]))  # a copy must scout again
        assert run.converged
        return np.array([run.log_z, run.log_z_error])

    return run


def diagnostics(who, model):
    """A function that returns R̂, bulk ESS, tail ESS and MCSE of every variable."""
    draws = model["draws"]
    if who == "diagnose":
        from hamon import diagnose

        names = ("r_hat", "ess_bulk", "ess_tail", "mcse")
        return lambda: np.array([getattr(r, n) for r in [diagnose(draws)] for n in names])
    from arviz_stats.base import array_stats as az

    draws = np.ascontiguousarray(np.moveaxis(draws, 2, 0), dtype=float)  # its fastest layout
    return lambda: np.array(
        [
            az.rhat(draws),
            az.ess(draws),
            az.ess(draws, method="tail", prob=(0.05, 0.95)),
            az.mcse(draws),
        ]
    )


def exact(who, model):
    """A function that returns log Z, having also computed every spin's mean."""
    if who == "solve":
        hamon, ising = our_model(model)
        return lambda: hamon.solve(ising, model["beta"]).log_z
    from dwave.samplers import TreeDecompositionSampler

    bqm, order = dwave_model(model), list(range(len(model["biases"])))
    options = {"beta": float(model["beta"]), "elimination_order": order, "marginals": True}
    return lambda: TreeDecompositionSampler().sample(bqm, **options).info["log_partition_function"]


def build(who, model):
    """A function that builds the model, coloured and ready to sample."""
    if who == "arrays":
        from hamon.ising.layout import layout_of

        return lambda: len(layout_of(our_model(model)[1]).stages)
    importlib.import_module("thrml" if who == "thrml" else "hamon")
    return lambda: len(node_program("thrml" if who == "thrml" else "hamon", model)[2])


def timed(function):
    start = time.perf_counter()
    result = jax.block_until_ready(function())
    return time.perf_counter() - start, result


def figures(job, who, data, options):
    """The times of one job, and its answer."""
    setup, function = timed(lambda: globals()[job](who, data, **options))
    first, answer = timed(function)
    peak, times = peak_megabytes(), []
    while len(times) < 5 and sum(times) < 1 and (job != "exact" or first < 20):
        times.append(timed(function)[0])
    return {"setup": setup, "first": first, "warm": min(times or [first]), "peak": peak}, answer


if __name__ == "__main__":
    job, who, file, variants = sys.argv[1:]
    results = [figures(job, who, dict(np.load(file)), options) for options in json.loads(variants)]
    np.save(file + ".answer.npy", results[-1][1])
    print(json.dumps([times for times, _ in results]))
