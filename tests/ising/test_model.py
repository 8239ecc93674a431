import copy
import dataclasses
import pickle
import subprocess
import sys

import dimod
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from support import compilations, key, random_model

import hamon
from hamon import Ising, exact


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([0.5], [(0, 0)], [-2]), r"edges\[0\] joins spin 0 to itself.*`biases`"),
        (([0, np.nan], [(0, 1)], 1), r"biases\[1\] is nan"),
        (([0, 0], [(0, 1)], [np.inf]), r"weights\[0\] is inf"),
        (([0, 0], [(0, -1)], 1), r"edges\[0, 1\] is -1"),
        (([0, 0], [(1, 2)], 1), r"edges\[0, 1\] is 2.*Subtract 1"),
        (([0, 0], [(0, 0.5)], 1), r"edges\[0, 1\] is 0.5"),
        (([0, 0], [(0, np.nan)], 1), r"edges\[0, 1\] is nan"),
        (([0, 0, 0], [(0, 1), (1, 2)], [1]), r"weights has shape \(1,\).*2 edges"),
        (([0, 0, 0], [(0, 1, 2)], 1), r"edges has shape \(1, 3\)"),
        (([], [], []), "biases has shape"),
        ((["a"], [], []), "biases must hold real numbers"),
        (([0, 0], [(0, 1), (1,)], 1), "edges must be a rectangular array"),
        (([0, 0], [], [], "aa"), "labels"),
        (([0, 0, 0], [(2, 2)], 1, [5, 6, 7]), "joins spin 7 to itself"),
        (({0: 1.0}, {(0, 1): 1.0}), "from_qubo"),
        (([0, 0], np.eye(2)), "from_matrix"),
        ((np.eye(2),), "from_matrix"),
        ((np.ma.masked_equal([0, 9], 9), [], []), "biases has masked values"),
    ],
)
def test_bad_models_are_refused(arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        Ising(*arguments)


def test_repeated_edges_add_in_either_direction():
    model = Ising([0, 0, 0], [(2, 1), (0, 1), (1, 2), (2, 1)], [1, 5, 2, 4])
    assert model.edges.tolist() == [[2, 1], [0, 1]]
    assert model.weights.tolist() == [7, 5]


@pytest.mark.parametrize("dtype", [np.int8, np.uint16, np.float16, np.float32, float, object])
def test_any_dtype_gives_the_same_model(dtype):
    model = Ising(*(np.array(x, dtype) for x in ([1, 0, 2], [(0, 1), (1, 2)], [3, 1])))
    assert model.energy([1, -1, 1]) == 1


def test_energy_follows_its_definition_for_every_encoding():
    model, states = random_model(0, 6), exact.all_states(6).reshape(4, 16, 6)
    i, j = model.edges.T
    expected = -states @ model.biases - (states[..., i] * states[..., j]) @ model.weights
    for spins in (states, states > 0, (states > 0).astype(np.uint8), states.tolist(), 1.0 * states):
        np.testing.assert_allclose(model.energy(spins), expected, atol=1e-12)
    with pytest.raises(ValueError, match=r"spins\[1\] is 0"):
        model.energy([1, 0, -1, 1, 1, 1])


def test_a_model_is_immutable_and_owns_its_arrays():
    biases = np.zeros(2)
    model = Ising(biases, [(0, 1)], 1)
    biases[0] = 9
    assert model.biases[0] == 0
    with pytest.raises(ValueError, match="read-only"):
        model.weights[0] = 2
    with pytest.raises(dataclasses.FrozenInstanceError):
        model.biases = biases


@pytest.mark.parametrize("shape", [(5,), (3, 4), (3, 4, 5)])
@pytest.mark.parametrize("periodic", [False, True])
def test_lattices_match_networkx(shape, periodic):
    graph = nx.grid_graph(shape[::-1], periodic=periodic)
    graph = nx.convert_node_labels_to_integers(graph, ordering="sorted")
    edges = Ising.lattice(shape, periodic=periodic).edges.tolist()
    assert set(map(frozenset, edges)) == set(map(frozenset, graph.edges))


def test_lattice_takes_a_field_in_its_own_shape_and_refuses_huge_sizes():
    assert Ising.lattice((2, 3), field=[[0, 1, 2], [3, 4, 5]]).biases.tolist() == list(range(6))
    with pytest.raises(ValueError, match="GB"):
        Ising.lattice((10**6, 10**6))


def test_networkx_labels_reach_clamps_and_reports_as_text():
    graph = nx.Graph([("<b>", "y", {"weight": 2}), ("y", (1, 2))])
    graph.nodes["y"]["bias"] = 0.5
    model = Ising.from_networkx(graph)
    assert model.labels == ("<b>", "y", (1, 2))
    assert model.energy([1, 1, 1]) == -3.5
    report = hamon.diagnose(hamon.sample(key(0), model, 0.3, clamped={"y": -1}))
    assert report.names == ["energy", "magnetization", "spin[<b>]", "spin[(1, 2)]"]
    assert "<b>" not in report._repr_html_()
    assert "spin[<b>]" in repr(report)


@settings(max_examples=40)
@given(st.integers(0, 1000), st.integers(1, 25), st.floats(0, 1))
def test_colouring_is_proper_and_finds_two_colours_when_it_can(seed, n_spins, density):
    model = random_model(seed, n_spins, density)
    assert sorted(np.concatenate(model.blocks)) == list(range(n_spins))
    for block in model.blocks:
        assert not np.isin(model.edges, block).all(axis=1).any()
    assert (len(model.blocks) <= 2) == nx.is_bipartite(nx.Graph(model.edges.tolist()))


def test_importing_the_library_loads_no_course_package():
    code = "import hamon, sys; assert not {'matplotlib', 'ipywidgets', 'networkx'} & {*sys.modules}"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    "duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x)), lambda x: x]
)
def test_copies_and_results_are_read_only(duplicate):
    model = random_model(0, 4)
    run, tempered = hamon.sample(key(0), model, 0.5), hamon.nrpt(key(0), model, 0.5)
    arrays = [duplicate(model).biases, duplicate(model).weights, duplicate(model).couplings.data]
    arrays += [
        duplicate(run).spins,
        duplicate(run).energy,
        duplicate(run).up,
        duplicate(run.report).mean,
    ]
    arrays += [duplicate(tempered).betas, duplicate(hamon.solve(model, 1)).spin_means]
    assert not any(array.flags.writeable for array in arrays)
    np.testing.assert_array_equal(duplicate(run).extend(5).spins, run.extend(5).spins)


def test_replace_changes_the_values_and_compiles_nothing():
    model, other = random_model(0, 7, 1), random_model(1, 7, 1)
    expected = hamon.sample(key(0), other, 0.5).spins
    new = model.replace(weights=other.weights).replace(biases=other.biases.tolist())
    with compilations() as seen:
        np.testing.assert_array_equal(hamon.sample(key(0), new, 0.5).spins, expected)
    assert not seen
    assert new.blocks is model.blocks
    assert not new.biases.flags.writeable
    np.testing.assert_array_equal(model.weights, random_model(0, 7, 1).weights)
    with pytest.raises(ValueError, match="21 edges"):
        model.replace(weights=[1, 2])


@pytest.mark.parametrize("form", [np.asarray, np.triu, np.tril])
@pytest.mark.parametrize(
    "holder", [np.ndarray.tolist, sparse.coo_matrix, sparse.csr_array, pd.DataFrame]
)
def test_from_matrix_counts_each_pair_once(form, holder):
    model, states = random_model(0, 6), exact.all_states(6)
    built = Ising.from_matrix(holder(form(model.couplings.toarray())), model.biases)
    np.testing.assert_allclose(built.energy(states), model.energy(states))


@pytest.mark.parametrize(
    ("matrix", "message"),
    [([[0, 1], [2, 0]], "neither symmetric"), (np.eye(2), "diagonal"), ([[0, 1]], "square")],
)
def test_an_ambiguous_matrix_is_refused(matrix, message):
    with pytest.raises(ValueError, match=message):
        Ising.from_matrix(matrix)


@pytest.mark.parametrize("labels", [[3, 0, 2, 1, 4], ["b", 1, ("x", 2), "a", 0]])
def test_from_qubo_has_dimods_energies(labels):
    bqm = dimod.generators.gnp_random_bqm(labels, 0.7, "SPIN", random_state=0)
    model, states = Ising.from_qubo(*bqm.to_qubo()), exact.all_states(5)
    energies = bqm.energies((states, list(model.labels)))
    np.testing.assert_allclose(model.energy(states), energies)
    truth = hamon.solve(model, 0.7)
    assert truth.log_z == pytest.approx(np.log(np.exp(-0.7 * energies).sum()))
    assert truth.energy == pytest.approx(exact.probabilities(model, 0.7) @ energies)
    run = hamon.nrpt(key(0), model, 0.7)
    np.testing.assert_allclose(run.energy, model.energy(run.spins), atol=1e-5)
    assert abs(run.log_z - truth.log_z) < 5 * run.log_z_error


def test_from_qubo_takes_any_square_matrix():
    q, bits = np.random.default_rng(0).normal(size=(5, 5)), exact.all_states(5) > 0
    for matrix in (q, sparse.csr_matrix(q)):
        expected = np.einsum("ki,ij,kj->k", bits, q, bits) + 3
        np.testing.assert_allclose(Ising.from_qubo(matrix, 3).energy(bits), expected)


def test_a_graph_from_dimod_is_refused():
    with pytest.raises(ValueError, match=r"from_qubo\(\*bqm.to_qubo\(\)\)"):
        Ising.from_networkx(nx.Graph([(0, 1, {"bias": -1.0})]))


def test_a_data_frame_is_matched_by_name():
    model = Ising([1, -2], [], [], labels="ab")
    assert model.energy(pd.DataFrame({"b": [1], "a": [-1]})) == 3
    assert model.energy(pd.Series({"b": 1, "a": -1})) == 3
    assert model.replace(biases=pd.Series({"b": 5, "a": 4})).biases.tolist() == [4, 5]
    with pytest.raises(ValueError, match="model's labels"):
        model.energy(pd.DataFrame({"x": [1], "a": [-1]}))
