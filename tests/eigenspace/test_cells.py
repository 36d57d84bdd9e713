"""How an eigenspace cell's settings are understood, and which are refused."""

import pickle

import numpy as np
import pytest
from sklearn.datasets import load_digits

import simlab
from simlab.base.digest import digest
from simlab.base.errors import BadInput, InvalidCell
from simlab.base.settings import Settings
from simlab.montecarlo.protocol import Method
from simlab.problems.eigenspace.problem import PCA, Denoising


def explicit(*values):
    return {"spectrum": "explicit", "values": values}


@pytest.mark.parametrize(
    ("settings", "eigenvalues", "indices"),
    [
        ({"p": 3}, [2, 1, 1], [1]),
        ({"p": 4, "d": 2, "height": 5, "noise": 0.5}, [5, 5, 0.5, 0.5], [1, 2]),
        ({"p": 4, "spikes": [5, 3, 3]}, [5, 3, 3, 1], [1, 2, 3]),
        ({"p": 3, "spikes": [5, 3], "target": "single"}, [5, 3, 1], [2]),
        ({"p": 3, "spectrum": "polynomial", "d": 1}, [1, 1 / 4, 1 / 9], [1]),
        ({"p": 2, "spectrum": "exponential", "alpha": 2, "d": 1}, np.exp([-2, -4]), [1]),
        (explicit(4, 3, 2, 1) | {"indices": [4, 2], "d": 1}, [4, 3, 2, 1], [2, 4]),
        (explicit(4, 3, 3e-16, 0, -7e-16), [4, 3], [1]),
        (explicit(4, 3, 2e-8, -3e-8), [4, 3], [1]),
        (explicit(1, 1e-10, 1e-20, 1e-30), [1, 1e-10, 1e-20, 1e-30], [1]),
        (explicit(2, 0, 0, -1) | {"model": "denoising"}, [2, 0, 0, -1], [1]),
        ({"spectrum": lambda p, top: top - np.arange(p), "p": 3, "top": 9}, [9, 8, 7], [1]),
    ],
)
def test_spectrum_and_target(settings, eigenvalues, indices):
    arguments = simlab.problem(**settings).claim_arguments()
    np.testing.assert_allclose(arguments["eigenvalues"], eigenvalues)
    assert arguments["indices"].tolist() == indices


def test_gamma_sets_n():
    assert simlab.problem(p=50, gamma=0.3).parameters["n"] == 167


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (explicit(1, 2, 3), "1 comes before 2"),
        (explicit(3, 2, -1), "negative eigenvalue -1"),
        (explicit(1e8, 1, -0.5), "negative eigenvalue -0.5"),
        (explicit(3, float("nan"), 1), "entry 2 is nan"),
        (explicit(0, 0), "at least two"),
        ({"spikes": [2, 3]}, "Sort them"),
        ({"spikes": [3], "height": 2}, "only one"),
        ({"n": 0}, "n must be at least 1"),
        ({"n": 10, "gamma": 1}, "only one"),
        ({"prior": "trace", "h": -1}, "h must be at least 0"),
        ({"indices": [0, 1]}, "counted from 1"),
        ({"indices": [1, 1]}, "different whole numbers"),
        ({"spectrum": "polynomal"}, "Did you mean 'polynomial'"),
        ({"loss": "frobenius"}, "Unknown loss"),
        ({"spectrum": "file", "path": "absent.csv"}, "absent.csv"),
        ({"spectrum": "file"}, "Set spectrum.path"),
        ({"spectrum": lambda p: [1, 2]}, "must return the p eigenvalues"),
        ({"spectrum": lambda p, rate: []}, "needs rate"),
    ],
)
def test_bad_input(settings, message):
    with pytest.raises(BadInput, match=message) as caught:
        PCA(Settings(settings))
    assert not isinstance(caught.value, InvalidCell)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (explicit(3, 2, 2, 1) | {"d": 2}, "Eigenvalues 2 to 3 all equal 2"),
        ({"spikes": [3], "d": 2}, "not identifiable"),
        ({"d": 2, "target": "single"}, "not identifiable"),
        ({"spectrum": "polynomial", "p": 5, "d": 5}, "d < p"),
        ({"spectrum": "polynomial", "p": 5, "indices": [6]}, "eigenvector 6 of p=5"),
        ({"p": 5, "d": 5}, "no noise directions"),
        ({"height": 1}, "not above noise"),
        ({"noise": -1}, "negative"),
        ({"noise": 0}, "span the target exactly"),
        ({"gamma": 100}, "n must be from 1"),
        ({"spectrum": "polynomial", "target": "single", "loss": "excess"}, "leading"),
        ({"prior": "trace", "p": 2001}, "p ≤ 2000"),
        ({"p": "inf"}, "summable"),
        ({"p": "inf", "spectrum": "polynomial", "alpha": 0}, "infinite"),
        ({"p": "inf", "spectrum": "polynomial", "df": 5}, "finite p"),
    ],
)
def test_corners_of_a_grid(settings, message):
    with pytest.raises(InvalidCell, match=message):
        PCA(Settings(settings))


def test_denoising_needs_a_finite_dimension():
    with pytest.raises(InvalidCell, match="finite p"):
        Denoising(Settings({"spectrum": "polynomial", "p": "inf"}))


def test_a_real_spectrum_loses_its_noise_in_either_order(tmp_path):
    rising = np.linalg.eigvalsh(np.cov(load_digits().data.T))
    np.savetxt(tmp_path / "rising.csv", rising, header="eigenvalue", comments="")
    np.save(tmp_path / "falling.npy", np.sort(np.abs(rising) + 1e-20 * (rising < 1e-9))[::-1])
    first, second = (
        simlab.problem(spectrum="file", path=str(tmp_path / name), d=3)
        for name in ("rising.csv", "falling.npy")
    )
    assert first.parameters["p"] == 61
    assert "Left out 3" in first.notes[-1]
    assert digest(first.identity()) == digest(second.identity())


def test_an_edited_file_is_read_again(tmp_path):
    path = tmp_path / "values.txt"
    for text, p in [("3\n2\n1\n", 3), ("3\n2\n1\n0.5\n", 4)]:
        path.write_text(text)
        assert simlab.problem(spectrum="file", path=str(path)).model.p == p


def test_a_huge_spiked_model_is_never_written_out():
    problem = simlab.problem(p=1e9, n=1e9, height=3)
    assert problem.simulation(Method("pca")).memory < 1e7
    assert len(pickle.dumps(problem)) < 5000
    assert problem.default_estimators() == ("pca",)
    assert "estimators=[pca,bayes]" in problem.advice()[0]


def test_a_problem_too_big_for_memory_is_refused():
    with pytest.raises(BadInput, match="GiB"):
        simlab.run(model="denoising", spectrum="polynomial", p=1e6, out=None)


def test_a_signal_keeps_its_small_and_negative_eigenvalues():
    values = [1e7, 1e6, 3, 1, -1]
    problem = simlab.problem(model="denoising", spectrum="explicit", values=values, d=3)
    assert problem.model.spectrum.eigenvalues.tolist() == values
