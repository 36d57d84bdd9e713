"""The `simlab-plan` command."""

from typing import Any, NoReturn

from simlab.base.catalogue import PLAN_HELP
from simlab.base.errors import BadInput, InvalidCell
from simlab.cli.terminal import exit_with, progress_bar, say, say_some

_HELP = """\
simlab-plan: how many samples does my PCA need, and how good are its components?

  simlab-plan spectrum=file spectrum.path=eigenvalues.csv d=3 tolerance=0.05
  simlab-plan spectrum=polynomial p=50 d=2 angle=10 probability=0.9
  simlab-plan data=pilot.csv standardize=true 'drop=[label]' 'd=[1,2,3]'
  simlab-plan data=pilot.csv n=pilot

Give a pilot, or a spectrum as for simlab, with its keys p, total and df. The eigenspace is set by
d, target or indices. A list makes one plan for each value.
"""


def main() -> NoReturn:
    exit_with(_command)


def _command(arguments: list[str]) -> int:
    if {"-h", "--help"}.intersection(arguments):
        say(f"{_HELP}\n{PLAN_HELP.read_text('utf-8').rstrip()}")
        return 0
    # Imported late: help should not wait for them.
    from simlab.cli.hydra_jobs import read_jobs
    from simlab.planning import Accuracy
    from simlab.planning.planner import points_of, prepare
    from simlab.report.view.words import describe

    points = [point for job in read_jobs(arguments, "plan") for point in points_of(job.settings)]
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
                from simlab.report.figures.components import save_components

                stored += save_components(answer, stored[-1].parent)
    if stored:
        say(f"Stored in {', '.join(map(str, dict.fromkeys(stored)))}.")
    return 0


if __name__ == "__main__":
    main()
