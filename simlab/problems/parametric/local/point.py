"""A model at one θ, with its information matrix and its two bounds."""

from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np

from simlab.base.arrays import Floats
from simlab.base.errors import BadInput, BadOutput
from simlab.base.returned import real_array
from simlab.montecarlo.bounding import Inapplicable, find_bound
from simlab.montecarlo.protocol import UNBIASED, Bound
from simlab.problems.parametric.estimation import Estimation
from simlab.problems.parametric.local.barankin import Barankin, barankin_bound
from simlab.problems.parametric.local.information import Information, frame_at, information_at
from simlab.problems.parametric.local.ratios import Ratios
from simlab.problems.parametric.model import defines

AT_THETA = "theta"
"""The truth of a risk that is measured at the cell's θ."""


class Point:
    """Each part is found when it is first needed."""

    def __init__(self, estimation: Estimation, theta: Floats) -> None:
        self.estimation, self.ratios = estimation, Ratios(estimation, theta)

    @classmethod
    def checked(cls, estimation: Estimation, theta: Any) -> "Point":
        """At a θ as a user gives it."""
        space = estimation.space
        if theta is None:
            raise BadInput(f"The problem has no theta. Give one point of {space}.")
        with suppress(BadOutput, TypeError, ValueError):
            point = real_array(theta).ravel()
            if (
                point.shape == space.low.shape
                and np.isfinite(point).all()
                and space.contains(point)
            ):
                return cls(estimation, point)
        raise BadInput(f"theta={theta!r} is not in {space}. Give one point of it.")

    @property
    def information(self) -> Information:
        if isinstance(found := self._information, str):
            raise Inapplicable(found)
        return found

    def cramer_rao(self) -> Floats:
        """The bound on the target's covariance matrix."""
        self._require_identified()
        return self.information.covariance

    def bounds(self, is_squared: bool) -> list[Bound]:
        def bound(name: str, variances: Floats, se: float, detail: str) -> Bound:
            if not (value := float(variances.sum())) > 0:
                raise Inapplicable("it is zero, since the target does not change near this θ")
            detail += f"; estimated from draws, ± {se / value:.1%}" if se else ""
            return Bound(
                name,
                value,
                UNBIASED,
                (AT_THETA,),
                (UNBIASED,),
                detail=detail,
                numerical=True,
                se=se,
            )

        def by_scores() -> Bound:
            self._require_identified()
            found = self.information
            return bound("cramer_rao", found.variances, found.error, "the information matrix")

        def by_test_points() -> Bound:
            variances, se, points = self._barankin
            return bound("barankin", variances, se, f"{points} test points")

        finders = {"cramer_rao": by_scores, "barankin": by_test_points}
        if not is_squared:
            return [Bound.refused(n, "it bounds the squared error only", UNBIASED) for n in finders]
        return [find_bound(name, find, UNBIASED) for name, find in finders.items()]

    def coordinate_bounds(self) -> dict[str, dict[str, float]]:
        """For each coordinate of the target, the roots of the bounds that apply."""
        variances = {}
        with suppress(Inapplicable):
            variances["cramer_rao_sd"] = self.information.variances
        with suppress(Inapplicable):
            variances["barankin_sd"] = self._barankin.variances
        return {
            name: {column: float(np.sqrt(own[at])) for column, own in variances.items()}
            for at, name in enumerate(self.estimation.places)
        }

    @cached_property
    def _frame(self) -> Floats:
        return frame_at(self.ratios) if self.estimation.continuous else self.estimation.axes

    @cached_property
    def _information(self) -> Information | str:
        """It, or the reason why there is none, which can take as long to find."""
        if reason := self.estimation.likelihood.why_rounded(self.ratios.theta[None]):
            return reason
        if not self.estimation.continuous:
            return "θ is discrete, so there is no score"
        try:
            return information_at(self.ratios, self._frame)
        except Inapplicable as reason:
            return str(reason)

    @cached_property
    def _barankin(self) -> Barankin:
        """It is Cramér–Rao's bound, unless the test points add more than its error."""
        information = None if isinstance(self._information, str) else self._information
        if information:
            self._require_identified()
        try:
            ratios = information.ratios if information else self.ratios
            found = barankin_bound(ratios, self._frame, information)
        except BadInput as error:  # A test point may lie where the model overflows.
            raise Inapplicable(str(error).rstrip(".")) from None
        if not information:
            return found
        least = information.variances
        if found.variances.sum() <= 1.0001 * least.sum() + 2 * (found.error + information.error):
            return Barankin(least, information.error, found.points)
        return found._replace(variances=np.maximum(found.variances, least))

    def _require_identified(self) -> None:
        information, estimation = self.information, self.estimation
        if not information.lost.any():
            return
        names = estimation.places
        if defines(estimation.model, "target"):
            names = [f"theta[{at}]" for at in range(len(self.ratios.theta))]
        along = np.linalg.norm(information.blind, axis=0) > 0.01
        moving = np.array(names)[information.frame[along].any(axis=0)]
        lost = np.array(estimation.places)[information.lost]
        change = "changes" if len(moving) == 1 else "change together"
        raise Inapplicable(
            f"{', '.join(lost)} cannot be identified at this θ: the data keep their law, "
            f"to first order, as {', '.join(moving)} {change}. Fix a parameter, change the design, "
            "or choose a target that the data determine"
        )
