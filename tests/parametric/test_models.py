"""Users' models as they meet them: settings, estimators, tables, and what is refused."""

import math

import numpy as np
import pytest
from scipy import stats

import simlab
from simlab import BadInput, Box, Finite, Method, Simplex
from simlab.problems.parametric.estimation import Estimation
from tests.parametric.models import binomial, cell, model
from tests.support import assert_close, assert_mean, simulate

FILE = """
from scipy import stats
import simlab

class RareEvent(simlab.Model):
    n: int = 10
    most: float = 0.2

    def space(self):
        return simlab.Box(0, self.most)

    def law(self, theta):
        return stats.binom(self.n, theta)

def mine(data, n):
    return data / n, {"radius": 0.15}

def covered(estimate, truth, radius):
    return abs(estimate - truth) <= radius

def too_high(n):
    return 1 / n
"""
HERE = {"out": None, "n_jobs": 1, "backend": "threading"}


@pytest.mark.slow
def test_the_command_line_with_workers(command, workdir):
    (workdir / "rare.py").write_text(FILE, encoding="utf-8")
    status, said = command(
        *("model=rare:RareEvent", "n=[10,40]", "model.most=0.1", "out=study", "n_jobs=2"),
        *("estimators=[mle,bayes,rare:mine]", "metrics=[rare:covered]", "claims=[rare:too_high]"),
    )
    assert status == 0, said
    results = simlab.load("study")
    assert results.optimal.set_index("n")["lower"][40] == pytest.approx(0.0006145, rel=2e-4)
    bayes = results.risks.query("n == 40 and estimator == 'bayes'").iloc[0]
    assert_close(bayes["risk"], bayes["se"], 0.0006145)
    assert results.claims["violated"].tolist() == [2]
    assert results.violations.empty
    assert results.priors.groupby("n")["weight"].sum().tolist() == pytest.approx([1, 1])
    assert set(results.metrics.dropna(subset="value")["estimator"]) == {"rare:mine"}
    curve = results.risk_functions.query("n == 10 and estimator == 'rare:mine'")
    assert curve["risk"].tolist() == pytest.approx(curve["theta_1"] * (1 - curve["theta_1"]) / 10)


@pytest.mark.slow
def test_the_risk_function_and_its_worst_case():
    coin = model(Box(0, 1), binomial(10))
    risks = simlab.run(model=coin, theta=[0.1, 0.3], estimators=["mle"], **HERE)
    for row in risks.risks.itertuples():
        assert_close(row.risk, row.se, row.theta * (1 - row.theta) / 10)
    assert risks.optimal.empty

    def noisy(data, rng):
        return data / 10 + 0.5 + 0.1 * rng.normal()

    worst = simlab.run(model=coin, at="worst", estimators=["mle", noisy], **HERE).risks
    exact, searched = (worst.set_index("estimator").loc[name] for name in ("mle", "noisy"))
    assert exact["detail"] == "θ = 0.5"
    assert_close(exact["risk"], exact["se"], 0.025)
    assert 0.25 < searched["risk"] < 0.3


@pytest.mark.slow
def test_a_risk_that_lies_in_rare_draws_is_met_or_refused():
    coin = model(Box(0, 1), binomial(10))
    risks = simlab.run(model=coin, theta=[1e-9, 1e-4], estimators=["mle"], rtol=0.03, **HERE).risks
    assert float(risks["reason"][0].split("by sums it is ")[1]) == pytest.approx(1e-10, rel=1e-3)
    assert_close(risks["risk"][1], risks["se"][1], 1e-5, detects=0.15)


@pytest.mark.slow
def test_maximum_likelihood_at_a_cliff_a_kink_and_a_boundary():
    data = [0.3, 1.4, 0.9, 1.1, 0.2]
    uniform = cell(Box(1, 2), lambda t: stats.uniform(0, np.full(5, t)))
    assert uniform.estimate(data, "mle") == pytest.approx(1.4, abs=1e-4)
    laplace = cell(Box(-2, 2), lambda t: stats.laplace(np.full(5, t)))
    assert laplace.estimate(data, "mle") == pytest.approx(0.9, abs=1e-3)
    shares = cell(Simplex(3), lambda t: stats.multinomial(7, t))
    assert shares.estimate([0, 2, 5], "mle") == pytest.approx([0, 2 / 7, 5 / 7], abs=1e-3)
    design = np.array([[1, 1], [1, 1.2], [1, 0.9]])
    line = cell(Box([-30, -30], 30), lambda t: stats.norm(design @ t))
    assert line.estimate(design @ [2, -3], "mle") == pytest.approx([2, -3], abs=0.02)


LAWS = {
    "named arguments": lambda t: stats.gamma(a=2, scale=[t, 2 * t]),
    "normal": lambda t: stats.norm(1e6 + t, [[1, t], [2, 3]]),
    "counts": lambda t: stats.poisson([t, 2 * t, 3 * t]),
    "multinomial": lambda t: stats.multinomial(n=4, p=[t / 4, 1 - t / 4, 0]),
    "shifted": lambda t: stats.multivariate_normal([t, 0], [[2, 1], [1, 2]]),
    "stretched": lambda t: stats.multivariate_normal(cov=[[t, 0.5], [0.5, 2]]),
    "two families": lambda t: stats.norm(t) if t < 1.5 else stats.logistic(t),
    "listed": lambda t: stats.rv_discrete(values=([0.5, 7], [t / 4, 1 - t / 4])),
}


@pytest.mark.parametrize("name", LAWS)
def test_stacked_laws_are_those_of_scipy(name):
    law, points = LAWS[name], np.linspace(1, 2, 5)[:, None]
    likelihood = Estimation(model(Box(1, 2), law)()).likelihood
    picks = np.arange(60) % 5
    data = likelihood.draw(points, picks, np.random.default_rng(0))
    plain = np.array(
        [
            [
                np.sum(
                    getattr(
                        each, "logpmf" if name in ("counts", "multinomial", "listed") else "logpdf"
                    )(x)
                )
                for x in likelihood.present(data)
            ]
            for each in map(law, points[:, 0])
        ]
    )
    assert likelihood.crossed(points, data) == pytest.approx(plain)
    assert likelihood.paired(points[picks], data) == pytest.approx(plain[picks, np.arange(60)])
    assert type(stats.norm(0)).__module__.startswith("scipy")


def test_a_log_likelihood_that_only_seems_to_broadcast_is_called_singly():
    def log_likelihood(theta, data):
        return -((data - np.max(theta)) ** 2) / 2

    kind = model(
        Box(0, 9), sample=lambda t, size, rng: rng.normal(t, 1, size), log_likelihood=log_likelihood
    )
    thetas = np.linspace(0, 9, 40)[:, None]
    assert Estimation(kind()).likelihood.paired(thetas, thetas + 1) == pytest.approx(-0.5)


@pytest.mark.slow
def test_estimators_get_the_parts_of_a_tuple():
    def mine(data):
        count, times = data
        assert isinstance(count, np.integer)
        assert times.shape == (3,)
        return times.mean()

    problem = cell(
        Box(1, 2), lambda t: (stats.poisson(t), stats.expon(scale=[t] * 3)), {"theta": 1.5}
    )
    method = Method("mine", code=simlab.Settings({"f": mine}).code("f"))
    assert_mean(simulate(problem, method, 40_000)["loss"], 0.75)


def test_fields_of_every_kind():
    class Weighted(simlab.Model):
        scales: tuple[float, ...] = (1.0,)
        shift: float | None = None
        heavy: bool = False
        design: np.ndarray = np.eye(2)

        def space(self):
            return Finite([[0, 0], [0, 1]])

        def law(self, theta):
            family = stats.cauchy if self.heavy else stats.norm
            return family(self.design @ theta + (self.shift or 0), self.scales[0])

    problem = simlab.problem(model=Weighted, scales=[2, 3], heavy=True, theta=[0, 1])
    assert problem.parameters == {
        "scales": "2, 3",
        "heavy": True,
        "loss": "squared",
        "theta": "0, 1",
    }
    assert simlab.problem(model=Weighted, shift=2).parameters["shift"] == 2
    with pytest.raises(BadInput, match="Did you mean 'heavy'"):
        simlab.problem(model=Weighted, heavvy=True)
    with pytest.raises(BadInput, match="is not in Finite"):
        simlab.problem(model=Weighted, theta=[1, 1])


@pytest.mark.slow
def test_a_model_that_reads_a_file_is_solved_again(workdir):
    def law(theta):
        return stats.binom(int((workdir / "n.txt").read_text(encoding="utf-8")), theta)

    kind = model(Box(0, 1), law)
    for n in (4, 9):
        (workdir / "n.txt").write_text(str(n), encoding="utf-8")
        results = simlab.run(model=kind, estimators=["mle"], reps=100, **HERE | {"out": "study"})
        assert results.optimal["lower"].item() == pytest.approx(0.25 / (1 + n**0.5) ** 2, rel=1e-3)


def normal(t, size, rng):
    return rng.normal(t, 1, (size, 3))


def squares(t, x):
    return -((x - t) ** 2).sum(axis=1) / 2


def counts(t, size, rng):
    return rng.poisson(t, size)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("methods", "words"),
    [
        ({"sample": normal, "log_likelihood": lambda t, x: 1.2 * squares(t, x)}, "disagrees"),
        ({"sample": normal, "log_likelihood": lambda t, x: squares(t + 0.1, x)}, "disagrees"),
        ({"sample": counts, "log_likelihood": lambda t, x: x * np.log(t + 1)}, "disagrees"),
        ({"sample": counts, "log_likelihood": lambda t, x: x * np.log(t) - t}, "is nan at θ = 0"),
        ({"sample": normal, "log_likelihood": lambda t, x: -((x - t) ** 2)}, "Sum over every axis"),
        (
            {"sample": lambda t, size, rng: rng.normal(t, 1, (4, size)), "log_likelihood": squares},
            "sample fails",
        ),
        (
            {"sample": lambda t, size, rng: normal(t, size, np.random), "log_likelihood": squares},
            "Draw only from",
        ),
        ({"sample": normal}, "must define either"),
        ({"law": lambda t: t}, "not a SciPy distribution"),
        ({"law": binomial(5)}, "law fails at θ = 1"),
        ({"law": lambda t: stats.norm(0, t)}, "θ = 0"),
        ({"law": lambda t: stats.norm(1 / (t - t))}, "ZeroDivisionError"),
        ({"law": stats.norm, "target": lambda t: np.log(t)}, "target fails at θ = 0"),
        ({"law": stats.norm, "prior": stats.norm}, "must define one of"),
    ],
)
def test_a_faulty_model_is_refused_before_any_work(methods, words):
    with pytest.raises(BadInput, match=words):
        cell(Box(0, 2), **methods)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: Box(1, 0), "empty or flat"),
        (lambda: Box([0, 0], [1, 1, 1]), "no box"),
        (lambda: Simplex(1), "whole number from 2"),
        (lambda: Finite([1, 1]), "distinct points"),
        (lambda: Finite(["a", "b"]), "list of numbers"),
        (lambda: cell(Box(0, math.inf), stats.norm), "unbounded"),
        (lambda: cell((stats.dirichlet([2, 2]), stats.gamma(3)), stats.poisson), "simplex or on"),
        (lambda: cell(stats.wishart(3, np.eye(2)), stats.norm), "simplex or on matrices"),
        (lambda: cell(3, stats.norm), "prior cannot be used"),
        (lambda: cell(Box(0, 1), binomial(3)).estimate(4), "impossible"),
        (lambda: cell(Box(0, 1), binomial(3)).estimate([1, 2]), "one data set"),
        (lambda: cell(Box(0, 1), binomial(3), {"loss": lambda a, b: a - b}), "nonnegative"),
        (lambda: simlab.problem(model=model(Box(0, 1), binomial(3))()), "Give the class"),
    ],
)
def test_bad_input_is_refused(make, words):
    with pytest.raises(BadInput, match=words):
        make()
