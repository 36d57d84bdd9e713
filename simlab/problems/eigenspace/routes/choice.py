"""The quickest way to simulate any estimator: where its data come from, and which controls help."""

from dataclasses import replace

from simlab.base.errors import Unsupported
from simlab.base.settings import Settings
from simlab.montecarlo.controls import Controlled, pilot_chunks
from simlab.montecarlo.paired_control import with_paired_control
from simlab.montecarlo.protocol import Route, Simulation
from simlab.problems.eigenspace.estimators.estimator import has_ample_rows
from simlab.problems.eigenspace.estimators.pca import PCA
from simlab.problems.eigenspace.model.losses.loss import SUBSPACE
from simlab.problems.eigenspace.routes.pairs import PairLosses
from simlab.problems.eigenspace.routes.plain import Trial
from simlab.problems.eigenspace.routes.shortcuts.shortcut import quickest
from simlab.problems.eigenspace.routes.sufficient import DenseData
from simlab.problems.eigenspace.sampling import draws
from simlab.problems.eigenspace.sampling.data import Data, entries, is_wide
from simlab.problems.eigenspace.sampling.eigen import require_precision
from simlab.problems.eigenspace.sampling.rare import needed_tilt, with_rare_losses

# Below this the dense route costs little more, and pairs every estimator with the Bayes rule.
_LEAST_PLAIN_P = 64


def quickest_simulation(trial: Trial, route: Route | None) -> Simulation:
    """The trial on its best draws, or else on those of another estimator's `route`."""
    estimator, model = trial.estimator, trial.estimator.model
    estimator.check()
    draws.require_range(model)
    ways = _ways_to_draw(trial)
    if route is not None:
        ways = [way for way in ways if way.route(model, False).address == route.address]
    if not ways:
        raise Unsupported("it cannot run on another estimator's draws here")
    trial = replace(trial, drawn_as=ways[0])
    written_out = trial.drawn_as is Data or model.observation.is_garbled
    # The matrix itself is mostly its large eigenvalues, which rounding does not hide.
    if written_out and (estimator.loss.target != "matrix" or model.observation.symmetric):
        require_precision(model, squares=False)
    if trial.drawn_as is DenseData and model.observation.clean.has_t_rows:
        draws.require_rows(model)
    simulation = trial.simulation(route)
    if trial.drawn_as is DenseData and needed_tilt(estimator.loss):
        return with_rare_losses(simulation, estimator.loss)
    return simulation if route or simulation.tune else _with_controls(trial, simulation)


def _ways_to_draw(trial: Trial) -> list[type[Data]]:
    """The ways in which the data can be drawn, the best first."""
    estimator, model = trial.estimator, trial.estimator.model
    if type(model.observation.clean) not in draws.OBSERVATIONS:
        return [Data]
    if needed_tilt(estimator.loss):
        return [DenseData]  # Only its draws can be tilted towards rare losses.
    if model.observation.is_garbled:
        return [Data, DenseData]
    if model.observation.symmetric or entries(model) > draws.MAX_ROW_ENTRIES:
        return [DenseData, Data]
    # Making rows to fit a given XᵀX costs more than drawing them, but brings PCA's controls.
    wants_rows = estimator.needs_rows and not estimator.follows_pca and model.p >= _LEAST_PLAIN_P
    short = is_wide(model) and not estimator.needs_matrix
    return [Data, DenseData] if wants_rows or short else [DenseData, Data]


def _with_controls(trial: Trial, simulation: Simulation) -> Simulation:
    """Use what is known of PCA's loss on the same draws, where that loss has light tails."""
    estimator = trial.estimator
    loss = estimator.loss.seen_through(estimator.model.observation.sufficient)
    model = loss.model
    steady = model.observation.symmetric or has_ample_rows(model, model.n)
    if not steady or loss.target != SUBSPACE or isinstance(estimator, PCA):
        return simulation
    shortcut = quickest(loss)
    if shortcut is None or not shortcut.control_count:
        return simulation
    if estimator.follows_pca and trial.drawn_as is DenseData and not trial.metrics:
        pairs = PairLosses(loss)
        controlled = Controlled(
            lambda chunk: simulation.run(chunk)["loss"],
            lambda chunk: pairs(draws.white_draw(model, chunk)),
            pairs.mean,
            pilot_chunks(simulation.seconds, 1, simulation.route.largest_chunk),
        )
        return replace(
            simulation, run=controlled.run, tune=controlled.tune, tunes_to_precision=True
        )
    pca = Trial(PCA(estimator.loss, Settings({})), model.prior, trial.drawn_as)
    return with_paired_control(simulation, pca.run, shortcut.simulation(()))
