"""Run every experiment, and remake results/published: python experiments/publish.py [FOLDER]"""

import argparse
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import simlab

HERE = Path(__file__).resolve().parent
INTRODUCTION = """\
# Published results

`python experiments/publish.py` made everything here. Each folder holds an experiment's page,
`report.html`, with its figures as PDF and PNG and its tables as CSV and LaTeX.
"""


def publish(name: str, folder: Path) -> str:
    """Run one experiment afresh, write its report, and return its section of the index."""
    with tempfile.TemporaryDirectory() as scratch:
        command = [sys.executable, "-m", "simlab", f"experiment={name}"]
        run = subprocess.run(command, cwd=scratch, capture_output=True, text=True, check=False)
        if run.returncode:
            sys.exit(f"{run.stdout}{run.stderr}{name} ended with status {run.returncode}.")
        results = simlab.load(Path(scratch, "results", name))
        conclusion = simlab.conclude(results)
        assert conclusion is not None
        shutil.rmtree(folder / name, ignore_errors=True)
        simlab.write_report(results, folder / name, conclusion=conclusion, compact=True)
    checks = [
        f"- **{check['outcome']}**: {check['check']}. {check['finding']}"
        for check in conclusion.checks.to_dict("records")
    ]
    figure = "check" if conclusion.illustrations else "risk"
    heading = f"## [{name}]({name}/): {conclusion.title}"
    image = f"![{conclusion.title}]({name}/figures/{figure}.png)"
    return "\n\n".join([heading, conclusion.claim, "\n".join(checks), image]) + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=HERE.parent / "results/published")
    folder = parser.parse_args().folder
    sections = []
    for path in sorted(HERE.glob("*.yaml")):
        print(path.stem, flush=True)
        sections.append(publish(path.stem, folder))
    (folder / "README.md").write_text("\n".join([INTRODUCTION, *sections]), encoding="utf-8")


if __name__ == "__main__":
    main()
