"""The `simlab-plan` command."""

from typing import Any, NoReturn

from simlab.base.errors import BadInput, InvalidCell
from simlab.cli.terminal import exit_with, progress_bar, say, say_some

_HELP = """\
simlab-plan: how many samples does my PCA need?

  simlab-plan spectrum=file spectrum.path=eigenvalues.csv d=3 tolerance=0.05
  simlab-plan spectrum=polynomial p=50 d=2 angle=10 probability=0.9
  simlab-plan data=pilot.csv standardize=true 'drop=[label]' 'd=[1,2,3]'

The problem: a spectrum or a pilot. A list makes one plan for each value.
  spectrum, p, df     as for simlab
  d, target, indices  the eigenspace
  data                a pilot table (CSV, Parquet or .npy), one observation a row
  standardize, drop   scale its columns; leave some out
  confidence          the share of pilots whose range should cover (0.9)

The goal: one of
  tolerance           the risk per direction, E|P^ - P|^2 / d (0.05)
  angle, probability  the largest angle is under this many degrees, with this probability (0.9)

How it runs
  rtol, seed          the simulations' precision (0.01, or 0.03 for a pilot) and seed
  patient             true spends minutes where seconds will not do
  out                 the folder of plan.parquet (results/plan)"""


def main() -> NoReturn:
    exit_with(_command)


def _command(arguments: list[str]) -> int:
    if {"-h", "--help"}.intersection(arguments):
        say(_HELP)
        return 0
    # Imported late: help should not wait for them.
    from simlab.cli.configs import read_jobs
    from simlab.planning import Accuracy
    from simlab.planning.planner import VECTOR_KEYS, prepare
    from simlab.report.words import describe
    from simlab.study import grid

    points = [
        point
        for job in read_jobs(arguments, "plan")
        for point in grid.expand(grid.flatten(job.settings), VECTOR_KEYS)
    ]
    keys = dict.fromkeys(key for point in points for key in point)
    swept = [key for key in keys if any(point.get(key) != points[0].get(key) for point in points)]
    works, skipped = [], []
    pilots: dict[str, Any] = {}
    for point in points:
        label = describe(point, [key for key in swept if key in point])
        try:
            works.append((label, point.get("out"), prepare(point, pilots)))
        except InvalidCell as error:
            skipped.append(f"{label}: {error}" if label else str(error))
    if not works:
        raise BadInput(skipped[0])
    say_some([f"Skipped {line}" for line in skipped], "yellow")
    stored = []
    for done, (label, out, work) in enumerate(works):
        with progress_bar() as progress:
            progress("planning", done, len(works))
            answer = work()
        if label:
            say(label, "bold")
        say(f"{answer}\n")
        if out is not None:
            stored.append(answer.path_in(out))
            if isinstance(answer, Accuracy) and answer.angles["angle"].notna().any():
                from simlab.report.components import save_components

                stored += save_components(answer, stored[-1].parent)
    if stored:
        say(f"Stored in {', '.join(map(str, dict.fromkeys(stored)))}.")
    return 0


if __name__ == "__main__":
    main()
