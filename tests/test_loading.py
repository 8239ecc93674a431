"""Runs that are saved, and the files that are refused."""

import os
import pickle
from pathlib import Path

import numpy as np
import pytest
from support import assert_same_run, flip_one, key, output_of, random_model, star

import hamon
from hamon import Ising, SamplingSchedule, load, nrpt, sample
from hamon.engine import archive

DATA = Path(__file__).parent / "data"
MODEL = random_model(0, 6)
pytestmark = pytest.mark.filterwarnings("ignore::hamon.NotConvergedWarning")


@pytest.fixture
def path(tmp_path):
    sample(key(0), MODEL, 0.5, SamplingSchedule(5, 20)).save(tmp_path / "run.npz")
    return tmp_path / "run.npz"


def test_a_run_extended_in_a_new_process_equals_one_that_never_stopped(tmp_path):
    runs = {
        "plain": (
            sample(key(0), MODEL, 1, SamplingSchedule(5, n), clamped={1: [1, 0]}) for n in (9, 30)
        ),
        "tuning": (nrpt(key(0), MODEL, 2, max_rounds=n, keep="traces") for n in (300, None)),
        "jumping": (nrpt(key(0), star(14, 13), 10, max_rounds=n) for n in (1500, None)),
    }
    for name, pair in runs.items():
        next(pair).save(tmp_path / name)
    output_of(
        f"import os; os.chdir({str(tmp_path)!r})\n"
        "for name, n in [('plain', 21), ('tuning', None), ('jumping', None)]:\n"
        "    hamon.load(name).extend(n).save(name)"
    )
    for name, pair in runs.items():
        assert_same_run(load(tmp_path / name), next(pair))


def test_labels_rungs_and_moves_come_back(path):
    labels = ["a'\"\n", ("x", np.int64(2)), 3.5, hamon.SpinNode(), None, 7]
    model = Ising(MODEL.biases, MODEL.edges, MODEL.weights, labels, offset=2.5)
    run = nrpt(key(0), model, 1, SamplingSchedule(50, 20), keep="rungs", move=flip_one)
    run.at(1).save(path)
    with pytest.raises(ValueError, match="pass it again as move="):
        load(path)
    rung = load(path, move=flip_one)
    np.testing.assert_array_equal(rung.energy, run.at(1).energy)
    assert rung.model.labels == (*labels[:3], repr(labels[3]), *labels[4:])
    assert load(path, model, move=flip_one).model is model
    with pytest.raises(ValueError, match="not the one that this run sampled"):
        load(path, MODEL, move=flip_one)


def test_a_failed_save_leaves_the_old_file_whole(path, monkeypatch):
    def full_disk(descriptor):
        raise OSError("No space left on device")

    before = path.read_bytes()
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        sample(key(1), MODEL, 0.5).save(path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


class Trap:
    def __reduce__(self):
        return pytest.fail, ("the file was unpickled",)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda path: path.write_bytes(path.read_bytes()[:-200]),
        lambda path: path.write_bytes(b""),
        lambda path: path.write_bytes(path.read_bytes().replace(b"\x01\x00\x01\x01", b"\x00" * 4)),
        lambda path: path.write_bytes(pickle.dumps(Trap())),
        lambda path: np.savez(path, x=[1, 2]),
        lambda path: np.savez(path, header=np.array([Trap()])),
        lambda path: archive.write(path, {"kind": "sample"}),
    ],
)
def test_a_damaged_or_foreign_file_is_refused_by_name(path, spoil):
    spoil(path)
    with pytest.raises(ValueError, match=r"run\.npz is (not a run|damaged)"):
        load(path)


def test_a_newer_file_is_refused(path):
    archive.write(path, {"version": archive.VERSION + 1})
    with pytest.raises(ValueError, match=r"run\.npz has format version 2.*upgrade"):
        load(path)


@pytest.mark.parametrize("kind", ["sample", "nrpt"])
def test_files_of_version_1_open_whole_and_go_on(kind):
    run = load(DATA / f"version-1-{kind}.npz")
    assert run.model.labels == ("a", "b", ("c", 1))
    assert run.model.weights.tolist() == [1.0, -0.5]
    assert (run.beta, run.schedule) == (0.8, SamplingSchedule(50, 12, 2))
    assert (run.spins[..., 0] == 1).all()
    np.testing.assert_allclose(run.energy, run.model.energy(run.spins), atol=1e-6)
    longer = run.extend(3000)
    np.testing.assert_array_equal(longer.spins[:, :12], run.spins)
    row = longer.report["energy"]
    assert abs(row.mean - hamon.solve(run.model, 0.8, clamped={"a": 1}).energy) < 5 * row.mcse
