"""The chains draw from the posterior: by calibration, and against importance sampling."""

import dataclasses

import numpy as np
import pytest
from scipy import stats

from simlab.groups.haar import haar
from simlab.montecarlo.protocol import Method
from simlab.montecarlo.streams import Chunk, stream
from simlab.problems.eigenspace.choices import LOSSES
from simlab.problems.eigenspace.model.frames import Identity
from simlab.problems.eigenspace.model.losses.subspace import HilbertSchmidt
from simlab.problems.eigenspace.optimal.bracket import Bracket
from simlab.problems.eigenspace.optimal.rules import BestProjection, LeastExcess, PosteriorMean
from simlab.problems.eigenspace.optimal.samplers.rotations import ColumnSampler, dense_sampler
from simlab.problems.eigenspace.optimal.solver import solver_for
from simlab.problems.eigenspace.sampling import draws
from simlab.problems.eigenspace.spectra.spectrum import Spectrum
from tests.support import assert_close, eigenspace_model, mean_and_se

FALSE_ALARM = 1e-6
DRAWS = 7


def model_of(eigenvalues, indices=(0, 1), **settings):
    return eigenspace_model(
        Spectrum.of(np.array(eigenvalues, dtype=float)), np.array(indices), **settings
    )


def sampler_of(model, rule=PosteriorMean):
    return dense_sampler(model, rule(HilbertSchmidt(model)).weights)


CASES = {
    "haar": model_of([8, 4, 2, 1], n=10),
    "haar, denoising": model_of([4, 3, 1, 0], [1], sigma=0.7),
    "haar, n < d": model_of([9, 5, 2, 1], [0, 1, 2], n=2),
    "flat bulk": model_of([5, 3, 1, 1, 1, 1], [1], n=12),
    "flat bulk, n < p": model_of([6, 6, 1, 1, 1, 1], n=3),
    "trace": model_of([8, 4, 2, 1], n=10, h=0.5),
    "trace, denoising with ties": model_of([3, 3, 0, 0, 0], sigma=1.0, h=1.0),
    "trace, sharp data": model_of([4, 2, 1], n=5000, h=0.3),
    "trace, sharp prior": model_of([4, 2, 1], n=2, h=200.0),
    "t rows": model_of([8, 4, 2, 1], n=10, df=2.0),
    "t rows, trace, n < p": model_of([8, 4, 2, 1], n=3, df=3.0, h=0.5),
}


def calibration(sampler, size=1500):
    """The least p-value, over several statistics, of the truth's rank among posterior draws."""
    model, chunk = sampler.model, Chunk("calibration", size)
    sample = draws.decomposition(model, chunk)
    eigenvectors = draws.frames(model, chunk).matrices @ sample.vectors

    def statistics(states):
        offsets = sampler.offsets(states).reshape(size, -1)
        columns = states.mT if states.shape[2] < model.p else states
        found = [offsets[:, 0], *np.einsum("cik,ck->ic", columns[:, :2] ** 2, sample.values)]
        if model.prior.name == "trace":
            found += [offsets[:, 1], (eigenvectors * states).sum(axis=(1, 2)), states[:, 0, 0]]
        return np.array(found)

    truth, states, rng = statistics(sampler.truths(chunk)), sampler.guesses(chunk), stream("sbc")
    sampler.advance(states, chunk, 16, rng)
    ranks = np.zeros(truth.shape, dtype=int)
    for _ in range(DRAWS):
        sampler.advance(states, chunk, 12, rng)
        ranks += statistics(states) < truth
    return min(stats.chisquare(np.bincount(row, minlength=DRAWS + 1)).pvalue for row in ranks)


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES)
def test_simulation_based_calibration(case):
    assert calibration(sampler_of(CASES[case])) > FALSE_ALARM


def test_calibration_rejects_the_gaussian_posterior_for_t_rows():
    model = CASES["t rows"]
    assert calibration(ColumnSampler(model, HilbertSchmidt(model).diagonal)) < FALSE_ALARM


def weighed_means(model, chunk, weights):
    """E[U diag(ω) Uᵀ | data] by importance sampling from Haar, with the model's own density."""
    proposals, eigenvalues = haar(model.p, 20_000, stream("proposals")), model.spectrum.eigenvalues
    targets, means = (proposals * weights) @ proposals.mT, []
    sigma, df = (getattr(model.observation, name, None) for name in ("sigma", "df"))
    power = -1 if sigma is None else 1
    forms = ((proposals * eigenvalues**power) @ proposals.mT).reshape(len(proposals), -1)
    prior = getattr(model.prior, "h", 0) * model.p * np.trace(proposals, axis1=1, axis2=2)
    for at, truth in enumerate(draws.frames(model, chunk).matrices):
        if sigma is not None:
            data = truth @ draws.observed(model, chunk)[at] @ truth.T
            logs = forms @ data.ravel() / (2 * sigma**2)
        else:
            rows = draws.rows(model, chunk, range(at, at + 1), Identity(1, model.p))[0] @ truth.T
            norms = forms @ np.einsum("ni,nj->ijn", rows, rows).reshape(-1, model.n)
            if df is not None:
                norms = (df + model.p) * np.log1p(norms / df)
            logs = -norms.sum(axis=1) / 2
        mass = np.exp(logs + prior - (logs + prior).max())
        means.append(np.tensordot(mass / mass.sum(), targets, 1))
    return np.array(means)


@pytest.mark.slow
@pytest.mark.parametrize("loss", ["hs", "excess"])
@pytest.mark.parametrize(
    "settings",
    [{"n": 4}, {"n": 1}, {"n": 4, "h": 0.4}, {"sigma": 2.0, "h": 0.4}, {"n": 5, "df": 1.5}],
    ids=str,
)
@pytest.mark.parametrize("eigenvalues", [(6, 2, 1), (6, 1, 1)], ids=str)
def test_the_optimal_risk_matches_importance_sampling(eigenvalues, settings, loss):
    """On the same data. Sharing 20,000 proposals adds an error of about 0.2%."""
    model = model_of(eigenvalues, [0], **settings)
    chunk = Chunk("importance", 60, {"sweeps": 512, "coefficient": 0.75})
    columns = (
        solver_for(LOSSES["subspace", loss](model)).simulation(Method("bayes"), None).run(chunk)
    )
    if loss == "hs":
        expected = 1 - (weighed_means(model, chunk, np.eye(3)[0]) ** 2).sum(axis=(1, 2))
    else:
        scatter = weighed_means(model, chunk, model.spectrum.eigenvalues)
        expected = eigenvalues[0] - np.linalg.eigvalsh(scatter)[:, -1]
    for end in ("lower", "upper"):
        assert_close(*mean_and_se(columns[end] / expected), 1, 0.003)


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize(
    ("rule", "loss"), [(PosteriorMean, "hs"), (BestProjection, "hs"), (LeastExcess, "excess")]
)
def test_the_loss_column_is_the_loss_of_the_estimate(case, rule, loss):
    model = CASES[case]
    if loss == "excess" and model.indices[0]:
        model = dataclasses.replace(model, indices=np.arange(2))
    loss = LOSSES["subspace", loss](model)
    bracket = Bracket(rule(loss), sampler_of(model, rule))
    chunk = Chunk("loss", 20, {"sweeps": 3, "coefficient": 0.5})
    written_out = dataclasses.replace(bracket, other_loss=loss).run(chunk, ends=False)["loss"]
    np.testing.assert_allclose(bracket.run(chunk, ends=True)["loss"], written_out, rtol=1e-7)
