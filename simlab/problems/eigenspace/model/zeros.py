"""What becomes of a covariance matrix's zero eigenvalues.

Clean rows lie in the span of the other directions. If nothing tells the coordinates apart, the
problem can be posed within that span, where the quick routes and the Bayes rule are known.
"""

from simlab.base.errors import InvalidCell
from simlab.problems.eigenspace.model.losses.loss import SUBSPACE, Loss
from simlab.problems.eigenspace.model.model import EigenspaceModel
from simlab.problems.eigenspace.model.parts import stages
from simlab.problems.eigenspace.model.priors.haar import Haar


def can_leave_out(model: EigenspaceModel) -> bool:
    """Whether PCA's risk is the same within the span as in all p dimensions."""
    return (
        stays_in_span(model) and isinstance(model.prior, Haar) and free_rows(model) >= model.depth
    )


def require_uncertainty(loss: Loss) -> None:
    """Refuse a target that the span of the rows gives away."""
    model = loss.model
    if not (model.spectrum.ends_in_zero and stays_in_span(model)) or loss.target != SUBSPACE:
        return
    rank = model.spectrum.above_bulk
    if list(model.boundaries) == [rank] and free_rows(model) >= rank:
        raise InvalidCell(
            f"The eigenvalues past the first {rank} are zero, so the rows span the target exactly "
            "and PCA's risk is 0. Lower d, raise noise, or set variances, observed or corrupt."
        )


def free_rows(model: EigenspaceModel) -> int:
    """The number of rows, less the one that centring costs."""
    return model.n - model.observation.sufficient.centres


def stays_in_span(model: EigenspaceModel) -> bool:
    """Whether the rows are clean, so that no channel moves them out of the span."""
    return all(stage.keeps_span for stage in stages(model.observation))
