"""Users' SciPy distributions in a form whose draws, density and support agree."""

import copy
from typing import Any

import numpy as np
from scipy import stats

from simlab.base.errors import BadOutput
from simlab.problems.parametric.laws.freezing import Deferred


def as_drawn(law: Any) -> Any:
    """A distribution, or a tuple of them, that stays as it is when users refill its arguments."""
    if isinstance(law, tuple | list):
        return tuple(map(as_drawn, law))
    # SciPy's newer classes have no `rvs`, and must not be copied: a `Normal` would become standard.
    if not isinstance(law, Deferred) and hasattr(law, "rvs") and "scipy" in type(law).__module__:
        law = copy.deepcopy(law)
    if (family := getattr(law, "dist", None)) is None:
        return law
    if any(map(np.iscomplexobj, (*law.args, *law.kwds.values()))):
        raise BadOutput(
            "it gave SciPy complex numbers, whose imaginary parts would be lost. Use "
            "simlab.ComplexNormal, or write sample and log_likelihood"
        )
    if isinstance(family, stats.rv_discrete):
        if len(law.args) > family.numargs or "loc" in law.kwds or hasattr(family, "xk"):
            named = dict(law.kwds)
            shift = np.array(named.pop("loc", sum(law.args[family.numargs :])))
            if (shift % 1).any() or hasattr(family, "xk"):
                return Shifted(Deferred(family, *law.args[: family.numargs], **named), shift)
    elif getattr(family, "name", "") == "vonmises":
        given = dict(zip(("kappa", "loc", "scale"), law.args, strict=False)) | law.kwds
        if np.all(given.get("scale", 1) == 1):
            return Deferred(_ANGLES, given["kappa"], given.get("loc", 0))
    return law


class Shifted:
    """A discrete law moved by any amount.

    SciPy cuts the draws of such a law to whole numbers, and loses its atoms to rounding.
    """

    def __init__(self, law: Any, shift: Any) -> None:
        self.law, self.dist, self.shift = law, law.dist, shift
        if hasattr(self.dist, "xk"):
            self.xk = np.add.outer(self.dist.xk, shift).ravel()

    def rvs(self, size: Any, random_state: np.random.Generator) -> Any:
        return self.law.rvs(size=size, random_state=random_state) + self.shift

    def logpmf(self, values: Any) -> Any:
        return self.law.logpmf(self._moved_back(values))

    def cdf(self, values: Any) -> Any:
        return self.law.cdf(self._moved_back(values))

    def sf(self, values: Any) -> Any:
        return self.law.sf(self._moved_back(values))

    def ppf(self, chances: Any) -> Any:
        return self.law.ppf(chances) + self.shift

    def isf(self, chances: Any) -> Any:
        return self.law.isf(chances) + self.shift

    def support(self) -> Any:
        return [end + self.shift for end in self.law.support()]

    def _moved_back(self, values: Any) -> Any:
        """A value within rounding of an atom becomes that atom."""
        moved = values - self.shift
        nearest = np.round(moved)
        if (atoms := getattr(self.dist, "xk", None)) is not None:
            nearest = atoms[np.searchsorted((atoms[1:] + atoms[:-1]) / 2, moved)]
        rounding = 4 * np.spacing(abs(values) + abs(self.shift))
        return np.where(abs(moved - nearest) <= rounding, nearest, moved)


class _Angles(stats.rv_continuous):  # type: ignore[misc]
    """Von Mises's law on [−π, π], where SciPy draws it. Its own density goes round for ever."""

    def _argcheck(self, kappa: Any, centre: Any) -> Any:
        return (kappa >= 0) & np.isfinite(centre)

    def _rvs(self, kappa: Any, centre: Any, size: Any = None, random_state: Any = None) -> Any:
        return stats.vonmises.rvs(kappa, centre, size=size, random_state=random_state)

    def _logpdf(self, x: Any, kappa: Any, centre: Any) -> Any:
        return stats.vonmises.logpdf(x, kappa, centre)

    def _pdf(self, x: Any, kappa: Any, centre: Any) -> Any:
        return stats.vonmises.pdf(x, kappa, centre)

    def _cdf(self, x: Any, kappa: Any, centre: Any) -> Any:
        return stats.vonmises.cdf(x, kappa, centre) - stats.vonmises.cdf(-np.pi, kappa, centre)

    def _ppf(self, q: Any, kappa: Any, centre: Any) -> Any:
        from scipy.optimize.elementwise import find_root

        def excess(x: Any, q: Any, kappa: Any, centre: Any) -> Any:
            return self._cdf(x, kappa, centre) - q

        roots = find_root(excess, (-np.pi, np.pi), args=(q, kappa, centre)).x
        return np.nan_to_num(roots, nan=np.pi)  # Rounding may keep the last value below q.


_ANGLES = _Angles(a=-np.pi, b=np.pi, name="angles", shapes="kappa, centre")
