from dataclasses import replace

import joblib
import numpy as np
import pandas as pd
import pytest

import simlab
import simlab.cli.plan
from simlab.base.errors import BadInput
from simlab.planning import plan
from simlab.planning.goals import plane_failure
from tests.support import SIGMAS


def covers(size, n):
    """The 95% interval, widened to the tests' usual number of standard errors."""
    return abs(size.n - n) <= SIGMAS / 1.96 * (size.high - size.low) / 2 + 1 < 0.08 * n


def largest_angles(eigenvalues, d, n, reps):
    """Plain PCA on plain rows, in degrees."""
    rows = np.random.default_rng(n).normal(size=(reps, n, len(eigenvalues))) * np.sqrt(eigenvalues)
    vectors = np.linalg.eigh(rows.mT @ rows)[1][:, :, -d:]
    return np.degrees(np.arcsin(np.linalg.norm(vectors[:, d:], ord=2, axis=(1, 2)).clip(max=1)))


@pytest.mark.slow
def test_known_risks_give_back_their_sample_size():
    """For λ_j = j⁻², p = 20, d = 5 and n = 50, the minimax risk is 0.6933 and PCA's is 0.8423."""
    cell = {"spectrum": "polynomial", "alpha": 1, "p": 20, "d": 5, "rtol": 0.003}
    assert covers(plan(**cell, tolerance=0.8423 / 5).pca, 50)
    answer = plan(**cell, tolerance=0.6933 / 5)
    assert covers(answer.best, 50)
    assert 50 / 1.6 < answer.proven.n < answer.best.n < answer.pca.n
    assert "risk per direction" in str(answer)


def test_a_tight_tolerance_gives_the_limiting_size_three_times():
    answer = plan(height=3, p=10, d=2, tolerance=1e-9)
    limit = 2 * 8 * 3 / (3 - 1) ** 2 / 1e-9
    assert 0.998 * limit < answer.proven.n <= limit
    assert covers(answer.best, limit)
    assert covers(answer.pca, limit)


def test_a_tolerance_that_needs_no_data():
    answer = plan(height=3, p=4, d=1, tolerance=1.9)
    assert answer.proven.n == answer.best.n == answer.pca.n == 1


def test_the_planned_size_meets_the_angle_with_its_probability():
    values, reps = [4, 3, 1, 0.5], 10_000
    answer = plan(spectrum="explicit", values=values, d=2, angle=10, probability=0.9)
    share = np.mean(largest_angles(values, 2, answer.pca.n, reps) <= 10)
    assert abs(share - 0.9) < SIGMAS * np.hypot(np.sqrt(0.09 / reps), 0.002)
    assert answer.pca.n / 3 < answer.proven.n == answer.best.low < answer.pca.n
    assert "under 10° with probability 0.9" in str(answer)


@pytest.mark.parametrize(("n", "angle"), [(2, 25), (10, 10), (60, 15), (200, 3)])
def test_the_plane_bound_is_just_below_the_best_chance_of_failure(n, angle):
    reps = 10_000
    failure = np.mean(largest_angles([2, 1], 1, n, reps) > angle)
    bound = plane_failure(simlab.problem(spectrum="explicit", values=[2, 1], n=n).model, n, angle)
    error = SIGMAS * np.sqrt(failure * (1 - failure) / reps)
    assert (1 - angle / 90) * (failure - error) < bound < failure + error


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"gamma": 2}, "The planner finds n"),
        ({"mean": "unknown"}, "plain rows"),
        ({"target": "matrix"}, "Unknown target"),
        ({"n": 100, "spectrum": "polynomial", "p": "inf"}, "finite p"),
        ({"n": "pilot"}, "Set data"),
        ({"n": 100, "tolerance": 0.1}, "no effect with n"),
        ({"n": 100, "target": "single"}, "first d components"),
        ({"tolerance": 0}, "must be positive"),
        ({"tolerance": 0.1, "angle": 5}, "two different goals"),
        ({"probability": 0.9}, "Set angle too"),
        ({"tolerence": 0.1}, "Did you mean 'tolerance'"),
        ({"standardize": True}, "no effect without data"),
        ({"model": "denoising"}, "Unknown model"),
        ({"spectrum": "explicit", "values": [2, 2, 1]}, "not identifiable"),
        ({"tolerance": 1e-30}, "needs more than"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(BadInput, match=message):
        plan(**settings)


def test_the_command_prints_and_stores_each_plan(command, workdir):
    (workdir / "values.csv").write_text("eigenvalue\n-7e-16\n1\n2\n")
    arguments = ["spectrum=file", "spectrum.path=values.csv", "angle=[5,10]"]
    status, said = command(*arguments, program=simlab.cli.plan)
    assert (status, said.count("PCA succeeds at")) == (0, 2), said
    assert "Left out 1 of the eigenvalues" in said

    again = plan(spectrum="file", path="values.csv", angle=10, out="results/plan")
    table = pd.read_parquet("results/plan/plan.parquet")
    assert table["method"].tolist() == ["proven", "best", "pca"] * 2
    assert table.query("method == 'pca' and angle == 10")["n"].tolist() == [again.pca.n]
    assert f"n = {again.pca.n} " in said

    status, said = command("data=absent.csv", program=simlab.cli.plan)
    assert (status, said[:29]) == (2, "Error: Cannot read absent.csv")


def test_a_file_that_is_no_plan_is_never_replaced(tmp_path):
    pd.DataFrame({"plan": ["mine"]}).to_parquet(tmp_path / "plan.parquet")
    with pytest.raises(BadInput, match="did not write"):
        plan(out=tmp_path)


@pytest.mark.slow
def test_plans_that_are_saved_at_once_are_all_kept(tmp_path):
    first = plan(height=3, p=4, d=1, tolerance=1.9)
    answers = [replace(first, parameters=first.parameters | {"seed": k}) for k in range(24)]
    joblib.Parallel(4, batch_size=1)(joblib.delayed(each.save)(tmp_path) for each in answers)
    seeds = pd.read_parquet(tmp_path / "plan.parquet")["seed"]
    assert sorted(seeds) == sorted(3 * list(range(24)))


def test_a_setting_may_be_a_number_in_one_plan_and_text_in_another(tmp_path):
    first = plan(height=3, p=4, d=1, tolerance=1.9)
    for value in (2, "steep", True, 0.5):
        replace(first, parameters=first.parameters | {"decay": value}).save(tmp_path)
    stored = pd.read_parquet(tmp_path / "plan.parquet")["decay"]
    assert stored.unique().tolist() == ["2", "steep", "True", "0.5"]
