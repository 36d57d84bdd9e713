import numpy as np
import pandas as pd
import pytest

import simlab.cli.plan
from simlab.planning import plan
from simlab.report.figures.components import draw_components
from tests.support import SIGMAS, assert_mean

VALUES = np.array([8, 4, 3, 1, 0.5])


def squared_sines(samples, indices):
    vectors = np.linalg.eigh(samples.mT @ samples)[1][:, :, ::-1][:, :, indices]
    return np.linalg.norm(np.delete(vectors, indices, axis=1), ord=2, axis=(1, 2)) ** 2


@pytest.mark.slow
def test_the_angles_are_those_of_plain_pca():
    samples = np.random.default_rng(0).normal(size=(40_000, 60, 5)) * np.sqrt(VALUES)
    table = plan(spectrum="explicit", values=VALUES, n=60, d=3, rtol=0.002).angles
    assert len(table) == 5
    for row in table.itertuples():
        losses = squared_sines(samples, [row.k - 1] if row.kind == "component" else range(row.k))
        expected, low, high = np.sin(np.radians([row.angle, row.low, row.high])) ** 2
        assert_mean(losses, expected, 0.004 * expected)
        for share in (np.mean(losses < low), np.mean(losses > high)):
            assert abs(share - 0.05) < SIGMAS * np.sqrt(2 * 0.05 / len(losses))
        assert 0.6 * row.angle < row.least < row.angle


def test_with_many_rows_the_least_angle_is_the_limit():
    table = plan(spectrum="explicit", values=VALUES, n=1e8, d=1).angles
    limit = np.degrees(np.sqrt((8 * VALUES[1:] / (8 - VALUES[1:]) ** 2).sum() / 1e8))
    assert table["least"][0] == pytest.approx(limit, rel=0.03)


def test_a_tie_spoils_its_components_but_not_the_subspace_that_holds_both():
    rows = np.random.default_rng(0).normal(size=(2000, 5)) * np.sqrt([20, 5, 5, 1, 1])
    answer = plan(data=rows, n="pilot", d=3, confidence=0.99)
    assert answer.parameters["n"] == 2000
    assert answer.trusted == [1, 3]
    assert answer.angles["resolved"].tolist() == [True, False, False, False, True]
    assert str(answer).endswith("under 20°): component 1, subspace 1–3.")
    assert plan(data=rows, n="pilot", d=1, angle=0.5).trusted == []


def test_a_pilot_gives_its_spectrum_s_angles_at_another_size():
    rows = np.random.default_rng(0).normal(size=(50_000, 5)) * np.sqrt(VALUES)
    found = plan(data=rows, n=301, d=1, rtol=0.005).angles.iloc[0]
    known = plan(spectrum="explicit", values=VALUES, n=300, d=1, rtol=0.005).angles.iloc[0]
    for column in ("angle", "low", "high", "least"):
        assert found[column] == pytest.approx(known[column], rel=0.08)


def test_the_command_stores_the_table_and_its_figure(command, workdir):
    status, said = command("spikes=[9,4]", "p=6", "n=200", program=simlab.cli.plan)
    assert (status, said.count("° to ")) == (0, 3), said
    table = pd.read_parquet("results/plan/components.parquet")
    assert f"{table['angle'][0]:.1f}°" in said
    assert (workdir / f"results/plan/components-{table['plan'][0]}.pdf").exists()
    dots = draw_components(plan(spikes=[9, 4], p=6, n=200)).axes[0].lines[2]
    assert list(dots.get_ydata()) == table["angle"][:2].tolist()
