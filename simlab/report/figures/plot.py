"""One figure of a study, as a user asks for it."""

import warnings
from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from simlab.base.errors import BadInput, unknown
from simlab.planning import Accuracy
from simlab.report.figures.canvas import relabel
from simlab.report.figures.components import draw_components
from simlab.report.figures.gallery import Gallery, Illustration
from simlab.report.view.renaming import Labels, renamer
from simlab.study.results import Results

_NEEDS = {
    "risk": "no bound or risk is finished",
    "rmse": "it needs a squared error, or the risks of your own simlab.Model",
    "ratio": "it needs a sweep, and a curve that spans it",
    "efficiency": "it needs an estimator, and the optimal risk or a bound that covers it",
    "bounds": "it needs a sweep, and proven bounds beside a risk that they cover",
    "tuning": "it needs an estimator with a swept parameter, as in {'use': f, 'k': [1, 2]}",
    "overview": "it needs risks and proven bounds that cover them",
    "prior": "it needs a model whose least favourable prior is computed",
}


def plot(
    results: Results | Accuracy,
    kind: str | None = None,
    *,
    x: str | None = None,
    ax: Axes | Sequence[Axes] | None = None,
    estimators: Sequence[str] | None = None,
    curves: Sequence[str] | None = None,
    coordinate: str | Sequence[str] | None = None,
    labels: Labels | None = None,
    **where: Any,
) -> Figure:
    """Draw a study, on axes and panels chosen to suit it.

    Parameters
    ----------
    results
        What `run` or `load` returned. Or what `plan` did for a given `n`, which has one figure.
    kind
        `risk`: bounds, the optimal risk and estimators. `ratio`: the same over the optimal risk.
        `efficiency`: the optimal risk over each estimator's. `bounds`: how much of the risk each
        bound reaches. `tuning`: a tuned estimator against its parameter. `overview`: every risk
        over its best bound. `prior`: risk functions and the least favourable prior. Or the name of
        a metric. Or `rmse`: the roots of the risks and bounds, on a log axis. The default is `rmse`
        with `theta`, and otherwise `risk`, or one of the next two where the risks coincide over
        decades.
    x
        The parameter to put along the axis: a cell's or an estimator's, a number or a name.
    ax
        Matplotlib axes to draw into, one for each panel.
    estimators
        The names to keep, in this order.
    curves
        What to draw beside them: any of `optimal`, `bound` (the best), `bounds`, `claims`,
        `limits`, and their own names.
    coordinate
        For `rmse`, the names of the target's coordinates to draw.
    labels
        Your own words for any name in the figure, as in `{"pca": "PCA", "n": "rows"}`.
    where
        The cells to draw, as in `alpha=1` or `d=[2, 4]`.

    Returns
    -------
    matplotlib.figure.Figure
        To show, change or save.

    Examples
    --------
    >>> import simlab
    >>> figure = plot(simlab.run(model="gaussian_mean", n=[10, 100, 1000], reps=500, n_jobs=1))
    >>> figure.axes[0].get_xlabel(), figure.axes[0].get_xscale()
    ('n', 'log')
    """
    rename = renamer(labels)
    if isinstance(results, Accuracy):
        figure = draw_components(results, ax)
    else:
        gallery = Gallery(results, x, estimators, curves, where, coordinate)
        figure = _first_of_kind(gallery, kind).draw(ax=ax)
    if labels:
        relabel(figure, rename, ax)
    return figure


def _first_of_kind(gallery: Gallery, kind: str | None) -> Illustration:
    kind = gallery.view.metric_name(kind) if kind else gallery.lead
    makers = gallery.metrics | gallery.kinds
    if kind not in makers:
        raise unknown("kind of figure", kind, makers)
    first = next(makers[kind](), None)
    if first is None:
        reason = _NEEDS.get(kind, "it has no values")
        raise BadInput(f"These results have nothing to draw as {kind!r}: {reason}.")
    if kind not in ("tuning", "overview") and first.cells < len(gallery.view.cells):
        warnings.warn(
            f"This figure shows {first.cells:,} of {len(gallery.view.cells):,} cells. Choose "
            f"others by their parameters: {', '.join(gallery.view.keys.columns)}.",
            stacklevel=3,
        )
    return first
