"""The `simlab-report` command: merge a study's parts, say how far it is, and write its page."""

import argparse
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

from simlab.cli.terminal import FAILED, VIOLATED, exit_with, print_table, say

if TYPE_CHECKING:
    from simlab.study.results import Results

_STYLES = {"passed": "green", "failed": "bold red"}


def main() -> NoReturn:
    exit_with(_command)


def _command(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(
        "simlab-report",
        description="Merge a study's shards into its tables, and write OUT/report.html with "
        "figures and tables for a paper. Partial studies work too.",
    )
    parser.add_argument("out", metavar="OUT", help="the study's folder, such as results/default")
    parser.add_argument("--status", action="store_true", help="only say how far it has come")
    parser.add_argument("--to", metavar="FOLDER", help="write the report there, and not into OUT")
    options = parser.parse_args(arguments)

    from simlab.cli.show import show_troubles
    from simlab.report.folder import require_replaceable
    from simlab.study.results import load

    results = load(options.out)
    folder = Path(options.to).expanduser() if options.to else results.out
    if not options.status:
        require_replaceable(folder)
    _show_status(results)
    show_troubles(results)
    if options.status:
        return 0
    results.save()
    passed = conclude_experiment(results, folder=folder)
    if len(results.violations):
        return VIOLATED
    return 0 if passed and results.status.complete and not len(results.failures) else FAILED


def conclude_experiment(
    results: "Results", experiment: Mapping[str, Any] | None = None, folder: Path | None = None
) -> bool:
    """Check an experiment's claim, write the report, and return whether the checks passed.

    Without `experiment`, the last one that ran in the folder is checked, if there is one.
    """
    from simlab.experiments.conclusion import conclude
    from simlab.report import write_report

    conclusion = conclude(results, experiment)
    if conclusion and conclusion.claim:
        say(f"Claim: {conclusion.claim}", "bold")
    for check in conclusion.checks.to_dict("records") if conclusion else ():
        say(f"  {check['outcome']}: {check['check']}", _STYLES.get(check["outcome"], "yellow"))
        say(f"    {check['finding']}")
    page = write_report(results, folder, conclusion=conclusion)
    say(f"Report: {page.relative_to(Path.cwd()) if page.is_relative_to(Path.cwd()) else page}")
    return conclusion is None or conclusion.passed


def _show_status(results: "Results") -> None:
    from simlab.report.view.frames import records
    from simlab.report.view.words import counted, describe

    status = results.status
    say(
        f"{counted(len(results.cells), 'cell')}. Rows: {status.finished:,} finished, "
        f"{status.pending:,} unfinished, {status.failed:,} failed, "
        f"{status.unsupported:,} that cannot run."
    )
    if status.pending:
        rows = (
            [
                describe(row, results.axes),
                row["label"],
                f"{row['reps']:,}",
                f"{row['reps_wanted']:,}",
            ]
            for row in records(results.pending[:20])
        )
        print_table(["cell", "row", "replicates", "now wanted"], rows, status.pending)


if __name__ == "__main__":
    main()
