"""The Bayes risk under a prior that is discrete or has one dimension, by sums over θ."""

from dataclasses import replace

import numpy as np

from simlab.base.arrays import Floats
from simlab.montecarlo.protocol import Optimal
from simlab.problems.parametric.estimation import PRIOR, Estimation, rng_for
from simlab.problems.parametric.laws.outcomes import (
    MAX_ENTRIES,
    Outcomes,
    line_of,
    listed,
    outcomes_of,
    panel_edges,
)
from simlab.problems.parametric.laws.priors import Prior
from simlab.problems.parametric.numerics import panels
from simlab.problems.parametric.numerics.batches import blocks
from simlab.problems.parametric.solve import features
from simlab.problems.parametric.solve.expectations import expect
from simlab.problems.parametric.solve.rule import AtomicRule, Optimum, found_by, risks_of

BAYES_RISK = "bayes_risk"
"""The name of the bound that is the lower end of the bracket."""

_AGREEMENT = 3e-4
_RTOL = 1e-5
_MOST_ATOMS = 4096
_RARE = 1e-9
_HEAVY_TAILS = (
    "part of the risk lies so far in the prior's tails that a simulation would miss it, and it may "
    "be infinite; the Bayes risk is about {:.3g} or more. Take a lighter prior, or a "
    "target such as log θ"
)


def solve(estimation: Estimation, prior: Prior) -> Optimum:
    """The Bayes rule if sums over θ give it, and the Bayes risk if sums over the data do too."""
    if line := line_of(prior.product):
        with np.errstate(all="ignore"):
            edges = _resolved(estimation, prior, panel_edges(line))
            optimum = _by_quadrature(estimation, prior, edges)
    else:
        optimum = _by_sums(estimation, prior)
    if optimum.rule and not agrees_with_draws(estimation, prior, optimum.rule):
        return Optimum()
    return optimum


def agrees_with_draws(estimation: Estimation, prior: Prior, rule: AtomicRule) -> bool:
    """Whether the rule's losses at true θ are like those at draws from its own posteriors.

    If the posteriors are right the two can be swapped, so each difference has a fair sign. By
    Hoeffding's inequality, their sum then fails this test less than once in 10⁷.
    """
    likelihood, rng = estimation.likelihood, rng_for("confirmation")
    size = int(np.clip(2**20 / len(rule.atoms) / likelihood.cost, 256, 4096))
    thetas = prior.random(size, rng)
    data = likelihood.draw(thetas, np.arange(size), rng)
    estimates = rule.estimates(data, rng)
    true = estimation.loss.between(estimates, estimation.targets(thetas))
    believed = estimation.loss.between(estimates, rule.posterior_targets(data, rng))
    if np.array_equal(true, believed):
        return True
    differences = (true - believed) / (true + believed + np.mean(true + believed))
    return bool(abs(differences.sum()) <= 6 * np.linalg.norm(differences))


def _by_sums(estimation: Estimation, prior: Prior) -> Optimum:
    with np.errstate(all="ignore"):
        rule = _rule(estimation, prior, outcomes_of(prior.product, _MOST_ATOMS))
    if not (rule and (outcomes := listed(estimation.likelihood, rule.atoms, estimation.probes))):
        return Optimum(rule)
    shares = _shares(estimation, rule, outcomes)
    return _optimum(estimation, rule, outcomes, shares, float(shares[rule.weights < _RARE].sum()))


def _by_quadrature(estimation: Estimation, prior: Prior, edges: Floats) -> Optimum:
    """Halve the panels of θ until the Bayes risk stays as it is."""
    likelihood, previous, finer = estimation.likelihood, np.inf, edges
    pilot: _Pilot | None = None
    for parts in (1, 2, 4, 8):
        nodes = Outcomes.between(panels.joined(panels.divided(edges, parts), finer))
        if (rule := _rule(estimation, prior, nodes)) is None:
            break
        if not (outcomes := listed(likelihood, rule.atoms, estimation.probes)):
            pilot = pilot or _Pilot(estimation, prior, edges)
            if optimum := pilot.settled(rule):
                return optimum
            continue
        shares = _shares(estimation, rule, outcomes)
        risk, error = float(shares.sum()), 0.0
        outer = _beyond(rule.weights) < 10 * _RARE
        if (tails := float(shares[outer].sum())) > _AGREEMENT * risk:
            return Optimum(refusal=_HEAVY_TAILS.format(risk))
        if outcomes.way != "quadrature":
            # On discrete data the risk function has a kink at each estimate, under absolute error.
            own = _risk_under(estimation, prior, rule, outcomes, nodes.edges)
            error, finer = float(abs(own.values[0] - risk) + own.errors[0]), own.edges
        change = abs(risk - previous)
        if risk > 0 and change + error <= _AGREEMENT * risk:
            margin = 1.5 * change + error + _RTOL * risk
            return _optimum(estimation, rule, outcomes, shares, tails, margin)
        previous = risk
    return Optimum()


class _Pilot:
    """Data sets on which ever finer rules are compared, where the data cannot be summed.

    Some are drawn under the prior. Those seldom reach its tails, where the panels are widest, so
    each panel there has one more, which is weighted by the panel's probability.
    """

    def __init__(self, estimation: Estimation, prior: Prior, edges: Floats) -> None:
        likelihood, self._rng = estimation.likelihood, rng_for("bayes")
        size = int(np.clip(2e4 / likelihood.cost, 16, 256))
        self._typical = likelihood.draw(prior.random(size, self._rng), np.arange(size), self._rng)

        nodes = Outcomes.between(edges)
        weights = np.exp(prior.log_density(nodes.data) + nodes.log_weights)
        masses = weights.reshape(-1, panels.ORDER).sum(axis=1)
        far = (_beyond(masses) < 0.02) & (masses > 0)
        # At an atom, a rule that is too coarse would seem to have no loss.
        points = (edges[:-1] + 0.37 * np.diff(edges))[far, None]
        self._far = likelihood.draw(points, np.arange(len(points)), self._rng)
        self._targets, self._masses = estimation.targets(points), masses[far]
        self._unreached = _beyond(masses)[far] < 10 * _RARE
        self._loss = estimation.loss
        self._previous: tuple[Floats, Floats] | None = None

    def settled(self, rule: AtomicRule) -> Optimum | None:
        """The rule with its error, or a refusal, if it differs little from the one before."""
        risks = rule.posterior_risks(self._typical)[1]
        estimates = rule.estimates(self._far, self._rng)
        shares = self._masses * self._loss.between(estimates, self._targets)
        previous, self._previous = self._previous, (risks, shares)
        if previous is None or not (risk := max(risks.mean(), shares.sum())) > 0:
            return None
        changes, in_tails = (risks - previous[0]) / risk, abs(shares - previous[1]).sum() / risk
        # Large changes for single data sets may cancel in their mean by chance.
        if max(abs(changes.mean()), abs(changes).mean() / 10, in_tails) >= 10 * _AGREEMENT:
            return None
        if shares[self._unreached].sum() > 10 * _AGREEMENT * risk:
            return Optimum(refusal=_HEAVY_TAILS.format(risk))
        moved = abs(changes.mean()) + 2 * changes.std() / np.sqrt(len(changes)) + in_tails
        return Optimum(replace(rule, error=float(1.5 * moved + _RTOL)))


def _beyond(weights: Floats) -> Floats:
    """For probabilities in order along a line, each with all that lie further into its tail."""
    return np.asarray(np.minimum(weights.cumsum(), weights[::-1].cumsum()[::-1]))


def _resolved(estimation: Estimation, prior: Prior, edges: Floats) -> Floats:
    """The edges, with more on the jumps and narrow features of the prior, target and law."""
    stride = features.SCAN // len(edges)
    ticks = panels.divided(edges, stride)[1:-1]
    edges = panels.joined(edges, features.along(estimation, lambda at: at[:, None], ticks, stride))
    edges = panels.joined(edges, _even_edges(estimation, prior))
    centre = np.median(estimation.targets(estimation.probes), axis=0)

    def moments(places: Floats) -> Floats:
        density = np.exp(prior.log_density(places[:, None]))
        spread = np.zeros(len(places))
        if (possible := density > 0).any():
            spread[possible] = ((estimation.targets(places[possible, None]) - centre) ** 2).sum(
                axis=1
            )
        return np.array([density, density * spread])

    return panels.integrate(moments, edges, _RTOL).edges


def _even_edges(estimation: Estimation, prior: Prior) -> Floats:
    """Edges a few standard errors apart across the prior's bulk, if the data are that strong.

    Halving the prior's own panels would spend most of the atoms on its tails.
    """
    draws = prior.random(4096, rng_for("bulk"))
    count = int(np.ptp(draws) / (3 * abs(estimation.steps).max()))
    return np.linspace(draws.min(), draws.max(), count if 24 < count <= _MOST_ATOMS // 8 else 0)


def _risk_under(
    estimation: Estimation, prior: Prior, rule: AtomicRule, outcomes: Outcomes, edges: Floats
) -> panels.Integral:
    """The rule's risk under the prior itself, and not under its atoms."""
    likelihood, losses = estimation.likelihood, rule.on_data(outcomes.data)

    def weighted(places: Floats) -> Floats:
        points = places[:, None]
        terms = np.exp(prior.log_density(points))
        for block in blocks(len(points), MAX_ENTRIES // 16 // len(outcomes.data)):
            table = np.exp(likelihood.crossed(points[block], outcomes.data) + outcomes.log_weights)
            terms[block] *= risks_of(table, losses(estimation.targets(points[block])))
        return terms[None]

    return panels.integrate(weighted, edges, 3 * _RTOL)


def _shares(estimation: Estimation, rule: AtomicRule, outcomes: Outcomes) -> Floats:
    """Each atom's part of the rule's risk."""
    table = outcomes.probabilities(estimation.likelihood, rule.atoms)
    return rule.weights * risks_of(table, rule.on_table(table)[0](rule.decider.targets))


def _optimum(
    estimation: Estimation,
    rule: AtomicRule,
    outcomes: Outcomes,
    shares: Floats,
    tails: float,
    margin: float = 0.0,
) -> Optimum:
    """The bracket, given the risk in the prior's far tails and the error of the sum over θ."""
    if tails > _AGREEMENT * shares.sum():
        return Optimum(refusal=_HEAVY_TAILS.format(shares.sum()))
    if not (found := expect(estimation, rule.atoms, rule.averages, _RTOL)):
        return Optimum(rule)
    # Data beyond the outcomes cost about the loss between two draws from the prior.
    targets = rule.decider.targets
    unseen = (
        4 * found.lost * rule.weights @ estimation.loss.between(targets, rule.weights @ targets)
    )
    lower, upper = found.least[0] - margin, found.most[1] + margin + tails + unseen
    integrated = estimation.continuous or outcomes.way == "quadrature"
    how = found_by(estimation, integrated=integrated, searched=False)
    ends = max(float(lower), 0), float(upper)
    return Optimum(rule, Optimal(*ends, (PRIOR,), built_from=(BAYES_RISK,), found_by=how), outcomes)


def _rule(estimation: Estimation, prior: Prior, nodes: Outcomes | None) -> AtomicRule | None:
    if nodes is None or len(nodes.data) > _MOST_ATOMS:
        return None
    weights = np.exp(prior.log_density(nodes.data) + nodes.log_weights)
    if abs(weights.sum() - 1) > 1e-5:
        return None
    return AtomicRule.of(estimation, nodes.data[weights > 0], weights[weights > 0] / weights.sum())
