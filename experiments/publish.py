"""Run every experiment, and bring results/published up to date: python experiments/publish.py"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import simlab

HERE = Path(__file__).resolve().parent
INTRODUCTION = """\
# Published results

`python experiments/publish.py` made everything here. Each folder holds an experiment's checks, its
summary and one figure. The [site](../README.md) can hold the full reports.
"""
# The project's README shows this experiment's risks.
FRONT_PAGE = "corollary1"


def report(name: str, folder: Path):
    """Run one experiment afresh, write its full report in `folder`, and return its conclusion."""
    with tempfile.TemporaryDirectory() as scratch:
        command = [sys.executable, "-m", "simlab", f"experiment={name}"]
        run = subprocess.run(command, cwd=scratch, capture_output=True, text=True, check=False)
        if run.returncode:
            sys.exit(f"{run.stdout}{run.stderr}{name} ended with status {run.returncode}.")
        results = simlab.load(Path(scratch, "results", name))
        conclusion = simlab.conclude(results)
        assert conclusion is not None
        simlab.write_report(results, folder, conclusion=conclusion, compact=True)
    return conclusion


def update(path: Path, content: bytes) -> None:
    """Write a file only if its content has changed."""
    if not path.exists() or path.read_bytes() != content:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        print(f"  wrote {path}")


def publish(name: str, folder: Path) -> str:
    """Keep an experiment's checks, summary and one figure, and return its section of the index."""
    with tempfile.TemporaryDirectory() as full:
        conclusion = report(name, Path(full))
        drawn = "check" if conclusion.illustrations and name != FRONT_PAGE else "risk"
        if Path(full, "figures/rmse.png").exists():
            drawn = "rmse"
        figure = f"figures/{drawn}.png"
        files = ["tables/checks.csv", "tables/summary.csv", figure]
        kept = {folder / name / file: Path(full, file).read_bytes() for file in files}
    for path, content in kept.items():
        update(path, content)
    for path in set((folder / name).glob("figures/*.png")) - set(kept):
        path.unlink()
    checks = [
        f"- **{check['outcome']}**: {check['check']}. {check['finding']}"
        for check in conclusion.checks.to_dict("records")
    ]
    heading = f"## [{name}]({name}/): {conclusion.title}"
    image = f"![{conclusion.title}]({name}/{figure})"
    return "\n\n".join([heading, conclusion.claim, "\n".join(checks), image]) + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=HERE.parent / "results/published")
    parser.add_argument("--reports", type=Path, help="write the full reports there instead")
    options = parser.parse_args()
    sections = []
    for name in sorted(path.stem for path in HERE.glob("*.yaml")):
        print(name, flush=True)
        if options.reports:
            report(name, options.reports / name)
        else:
            sections.append(publish(name, options.folder))
    if sections:
        update(options.folder / "README.md", "\n".join([INTRODUCTION, *sections]).encode())


if __name__ == "__main__":
    main()
