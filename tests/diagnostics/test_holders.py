"""Draws as people hold them give the same result as clean arrays, or a message."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
import xarray
from support import ar1

from hamon import diagnose, plots
from hamon import diagnostics as d

A = ar1(0.5, (4, 300), seed=1) + np.arange(4)[:, None] / 3
B = ar1(0.5, (4, 300, 2), seed=2)
DATASET = xarray.Dataset(
    {"a": (("chain", "draw"), A), "b": (("chain", "draw", "i"), B)},
    {"chain": range(4), "draw": range(300)},
)
STATISTICS = [
    d.autocorrelation, d.blocking, d.bulk_ess, d.effective_sample_size, d.folded_r_hat,
    d.gelman_rubin, d.integrated_time, d.mcse, d.rank_r_hat, d.split_r_hat, d.tail_ess,
    lambda x: d.quantile(x, 0.3), lambda x: d.nested_r_hat(x, 2),
]  # fmt: skip


class Fields(NamedTuple):
    a: np.ndarray
    b: np.ndarray


@dataclass
class Plain:
    a: np.ndarray
    b: np.ndarray


def long_table(chain="chain", draw="draw", first=0):
    chains, draws = np.indices(A.shape).reshape(2, -1) + first
    table = pd.DataFrame({chain: chains, draw: draws, "a": A.ravel()})
    table[["b[0]", "b[1]"]] = B.reshape(-1, 2)
    return table.sample(frac=1, random_state=0)


HOLDERS = {
    "named tuple": Fields(A, B),
    "dataclass": Plain(A, B),
    "lists": {"a": A.tolist(), "b": list(B)},
    "transposed": DATASET.transpose("i", "draw", "chain"),
    "stacked": DATASET.stack(sample=("chain", "draw")).isel(sample=slice(None, None, -1)),
    "ArviZ's table": long_table(),
    "indexed table": long_table().set_index(["chain", "draw"]),
    "posterior's table": long_table(".chain", ".iteration", 1).assign(**{".draw": range(1200)}),
    "Stan's table": long_table("chain__", "iter__", 1),
    "tuples as headings": long_table().rename(
        columns={"a": ("posterior", "a"), **{f"b[{i}]": ("posterior", "b", i) for i in (0, 1)}}
    ),
    "a spare index level": long_table().assign(sample="s").set_index(["sample", "chain", "draw"]),
    "named chains": long_table().astype({"chain": str}),
    "a table per chain": [x for _, x in long_table().sort_values("draw").groupby("chain")],
}


@pytest.mark.parametrize("holder", HOLDERS.values(), ids=HOLDERS)
def test_every_holder_gives_the_same_numbers(holder):
    report, clean = diagnose(holder), diagnose({"a": A, "b": B})
    assert (report.names, report.reasons) == (clean.names, clean.reasons)
    np.testing.assert_allclose(report.mcse, clean.mcse)
    for statistic in STATISTICS:
        np.testing.assert_allclose(statistic(holder)["a"], statistic(A))
    assert d.detect_warmup(holder) == max(d.detect_warmup(A), d.detect_warmup(B))
    assert d.jackknife(lambda a, *_: a, holder).value == pytest.approx(A.mean())
    np.testing.assert_array_equal(plots.trace(holder, name="b[1]").lines[2].get_ydata(), B[2, :, 1])


@pytest.mark.parametrize(
    "plot", ["trace", "autocorrelation", "rank", "running_r_hat", "running_ess", "histogram"]
)
def test_every_plot_picks_a_variable_by_name(plot):
    draw = getattr(plots, plot)
    assert draw(long_table(), name="a").dataLim.bounds == draw(A).dataLim.bounds
    with pytest.raises(ValueError, match="pick one variable"):
        draw(DATASET)


def test_nested_names():
    assert diagnose({"layer": {"w": A}, "stack": [A, B]}).names[:3] == [
        "layer.w",
        "stack.0",
        "stack.1[0]",
    ]


def test_named_axes_are_honoured_everywhere():
    swapped = DATASET["a"].transpose("draw", "chain")
    assert d.rank_r_hat(swapped) == d.rank_r_hat(A)
    assert diagnose(B, also={"a": swapped})["a"] == diagnose(A)["x"]
    assert d.sample_convergence(DATASET["b"].T > 0).reason == d.sample_convergence(B > 0).reason


def test_many_short_chains_can_be_declared():
    x = ar1(0, (1024, 200))
    assert "ByChain" in diagnose(x).reasons[0]
    assert diagnose(d.ByChain(x)).converged
    assert diagnose(xarray.DataArray(x, dims=["chain", "draw"])).converged
    assert d.mcse(x) == d.mcse(d.ByChain(x))


@pytest.mark.parametrize("statistic", [d.integrated_time, d.mcse, d.rank_r_hat, plots.trace])
def test_draws_before_chains_are_refused(statistic):
    with pytest.raises(ValueError, match="look swapped"):
        statistic(ar1(0.95, (32, 3000)).T)
    with pytest.raises(ValueError, match="look swapped"):
        statistic(ar1(0.95, (256, 1000)).T)


def test_a_variable_with_no_entries_is_skipped():
    report = diagnose({"b": B, "none": np.zeros((4, 300, 0))})
    assert report.names == ["b[0]", "b[1]"]
    assert report.notes == ["none has no entries, and was skipped."]


@pytest.mark.parametrize(
    ("draws", "message"),
    [
        (np.ma.masked_greater(A, 1), "masked"),
        (list(np.ma.masked_greater(A, 1)), "masked"),
        ([np.zeros(1000), np.zeros(900)], r"\[1000, 900\]"),
        ([np.zeros((1000, 2)), np.zeros((900, 2))], r"\[1000, 900\]"),
        (long_table()[1:], "chains of .*299"),
        (long_table().drop(columns="draw"), "which draw"),
        (pd.concat([long_table()] * 2), "several rows"),
        (long_table().assign(note="x"), "note must"),
        (xarray.DataArray(B[0].T, dims=["i", "sample"]), "pooled"),
        ((A, A), "chains or variables"),
        ({"layers": [A, A]}, "chains or variables"),
        ([A[0], np.ma.masked_greater(A[1], 1)], "masked"),
        (DATASET.stack(sample=("chain", "draw")).isel(sample=slice(5, None)), "only some"),
        ([long_table().drop(columns="a"), long_table()], r"Only some.*'a'"),
        ({}, "no variables"),
        ("draws.csv", "must hold real numbers"),
    ],
)
def test_what_is_ambiguous_is_refused(draws, message):
    for function in (diagnose, d.bulk_ess):
        with pytest.raises((ValueError, TypeError), match=message):
            function(draws)
