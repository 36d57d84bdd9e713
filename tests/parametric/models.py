"""Short ways to write the models that the tests need."""

from scipy import stats

import simlab


def model(domain, law=None, **methods):
    """A model over a space, or else under a prior. The methods take no `self`."""
    members = {"space" if hasattr(domain, "lattice") else "prior": lambda: domain, **methods}
    members |= {"law": law} if law else {}
    return type("Toy", (simlab.Model,), {key: staticmethod(f) for key, f in members.items()})


def cell(domain, law=None, settings=None, **methods):
    return simlab.problem(model=model(domain, law, **methods), **settings or {})


def binomial(n):
    return lambda theta: stats.binom(n, theta)


def values(problem):
    return {bound.name: bound.value for bound in problem.bounds() if not bound.reason}


def reasons(problem):
    return {bound.name: bound.reason for bound in problem.bounds() if bound.reason}


def assert_brackets(problem, low, high=None, width=1e-3):
    """The bracket is this narrow, and meets the reference's."""
    ends = problem.optimal()
    assert ends.lower <= (high or low) * (1 + 2e-6)
    assert ends.upper >= low * (1 - 2e-6)
    assert ends.lower <= ends.upper <= ends.lower * (1 + width)
