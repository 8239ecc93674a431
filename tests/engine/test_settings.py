"""Wherever and however Python is running."""

import os
import signal
import sys

import jax
import numpy as np
import pytest
from support import key, output_of, start_python

import hamon
from hamon.course import course_model
from hamon.engine import program, xla
from hamon.engine.inputs import require_memory

linux = pytest.mark.skipif(sys.platform != "linux", reason="uses fork, a terminal or /proc")
LONG_RUN = (
    "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
    "hamon.{}(jax.random.key(0), hamon.Ising.lattice((20, 20)), 0.4,"
    " hamon.SamplingSchedule(10**8, 1))"
)


@linux
def test_diagnose_works_after_a_fork():
    code = """
import multiprocessing, numpy as np
x = np.random.default_rng(0).normal(size=(4, 1000, 200))
hamon.diagnose(x)
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(pool.apply_async(hamon.diagnose, [x]).get(60).converged)
"""
    assert output_of(code) == "True\n"


@linux
def test_threads_follow_the_affinity():
    code = """
import importlib, os
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
print(importlib.reload(hamon.engine.parallel).N_CORES)
"""
    assert output_of(code) == "1\n"


@pytest.mark.parametrize(
    ("limit", "fits"), [("4g", 1), ("", 1), ("0", 1), ("lots", 1), ("50M", 0), ("50000000", 0)]
)
def test_mem_limit_in_any_spelling(limit, fits, monkeypatch):
    monkeypatch.setenv("MEM_LIMIT", limit)
    if fits:
        assert require_memory(1e8, "This", "") is None
    else:
        with pytest.raises(ValueError, match=r"0\.1 GB is available"):
            require_memory(1e8, "This", "")


@linux
@pytest.mark.parametrize("sampler", ["sample", "nrpt"])
def test_a_long_run_shows_progress_in_a_terminal_and_ctrl_c_stops_it(sampler):
    import termios

    screen, terminal = os.openpty()
    termios.tcsetwinsize(terminal, (24, 80))
    process = start_python(LONG_RUN.format(sampler), stderr=terminal, TQDM_DISABLE="")
    os.close(terminal)
    try:
        assert any(b"%" in piece for piece in iter(lambda: os.read(screen, 8), b""))
        process.send_signal(signal.SIGINT)
        assert process.wait(timeout=60) == -signal.SIGINT
    finally:
        process.kill()


def test_a_file_gets_no_progress_bar_and_windows_can_print():
    code = """
import time
with hamon.engine.watch.Watch(2) as watch:
    time.sleep(2.2)
    watch.bar.update(1)
run = hamon.nrpt(jax.random.key(0), hamon.Ising([0.0], [], [], ["日"]), 1.0)
print(run, run.report, hamon.diagnose([[1, 2] * 9, [5, 6] * 9]).reasons)
"""
    out, errors = start_python(code, PYTHONIOENCODING="cp1252", TQDM_DISABLE="").communicate()
    assert errors == b""
    assert b"at beta = 1: converged" in out


@pytest.mark.parametrize(
    "setting",
    [
        {"JAX_ENABLE_X64": "1"},
        {"JAX_DEFAULT_PRNG_IMPL": "rbg"},
        {"JAX_THREEFRY_PARTITIONABLE": "0"},
    ],
)
def test_the_course_model_is_the_same_under_any_setting(setting):
    code = """
import sys
from hamon.course import course_model
assert "ipywidgets" not in sys.modules
hamon.sample(jax.random.PRNGKey(0), course_model(), 0.3, hamon.SamplingSchedule(0, 1))
print(course_model().biases.sum())
"""
    assert float(output_of(code, **setting)) == course_model().biases.sum()


def test_the_node_front_works_under_strict_promotion():
    nodes = [hamon.SpinNode() for _ in range(2)]
    blocks = [hamon.Block([node]) for node in nodes]

    @jax.jit
    def draw(weight):
        ebm = hamon.models.IsingEBM(nodes, [nodes], np.zeros(2), weight, 9.0)
        start = hamon.models.hinton_init(key(0), ebm, blocks, (3,))
        program = hamon.models.IsingSamplingProgram(ebm, blocks)
        return hamon.sample_states(key(1), program, hamon.SamplingSchedule(5, 2), start, [], blocks)

    with jax.numpy_rank_promotion("raise"), jax.numpy_dtype_promotion("strict"):
        np.testing.assert_array_equal(*draw(1.0))


@linux
def test_old_programs_are_let_go():
    code = """
import functools, gc
from hamon.engine import program
program._program = functools.lru_cache(3)(program._program.__wrapped__)
for n in range(3, 19):
    hamon.sample(jax.random.key(0), hamon.Ising.lattice(n), 0.3, hamon.SamplingSchedule(0, 1))
    gc.collect()
    print(len(open("/proc/self/maps").readlines()))
"""
    maps = np.array(output_of(code).split(), int)
    assert maps[-1] - maps[5] < 2 * (maps[2] - maps[1])
    assert program._program.cache_info().maxsize * (maps[2] - maps[1]) < 65_530 / 4


@pytest.mark.parametrize(("backend", "branches"), [("cpu", True), ("gpu", False)])
def test_only_a_cpu_gets_its_tricks(backend, branches, monkeypatch):
    run = hamon.sample(key(0), course_model(), 0.3, hamon.SamplingSchedule(0, 1))
    monkeypatch.setattr(jax, "default_backend", lambda: backend)
    assert xla.on_cpu() == branches

    def step(target, state, stream):
        return target.energy(target.explore(0.3, state, {}, stream)[0])

    traced = jax.jit(step).trace(run.target, run.target.pack(run.last), run.seeds[0])
    text = traced.lower(lowering_platforms=("cuda" if backend == "gpu" else "cpu",)).as_text()
    assert (
        any(op in text for op in ("stablehlo.case", "stablehlo.if", "stablehlo.while")) == branches
    )
