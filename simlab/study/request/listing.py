"""Which built-in estimators can run on a cell."""

from typing import TYPE_CHECKING, Any

from simlab.base.errors import BadInput, Unsupported
from simlab.base.settings import Setting
from simlab.montecarlo.protocol import Method, Problem
from simlab.study.request.cells import problem
from simlab.study.request.options import CELL_KEYS, MODEL, ROW_KEYS, RUN_KEYS

if TYPE_CHECKING:
    import pandas as pd

_OF_A_STUDY = {*CELL_KEYS, *ROW_KEYS, *RUN_KEYS} - {MODEL.key}


def estimators(**settings: Any) -> "pd.DataFrame":
    """List the built-in estimators that can run on one cell, with their default parameters.

    Parameters
    ----------
    **settings
        As in `run`, with one value each. Those of a whole study, such as `reps`, are ignored.

    Returns
    -------
    DataFrame
        With the columns `name`, `parameters` and `meaning`. A parameter is shown without a value
        if its default depends on the cell.

    Examples
    --------
    >>> estimators(p=8, n=50).set_index("name").loc["randomized", "parameters"]
    'oversamples=10, iterations'
    """
    import pandas as pd

    cell = problem(**{key: value for key, value in settings.items() if key not in _OF_A_STUDY})
    rows = [
        (name, ", ".join(map(_with_default, each.parameters)), each.meaning)
        for name, each in cell.built_in().items()
        if _can_run(cell, name)
    ]
    return pd.DataFrame(sorted(rows), columns=["name", "parameters", "meaning"])


def _can_run(cell: Problem, name: str) -> bool:
    try:
        cell.simulation(Method(name))
    except (BadInput, Unsupported):
        return False
    return True


def _with_default(parameter: str | Setting[Any]) -> str:
    if isinstance(parameter, str):
        return parameter
    return parameter.key if parameter.default is None else f"{parameter.key}={parameter.default}"
