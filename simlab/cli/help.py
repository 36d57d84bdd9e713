"""The text of `simlab --help`. The keys come from a generated file, so no model is imported."""

from collections.abc import Sequence

from simlab.base.catalogue import KEYS_HELP, experiment_files, read_experiment
from simlab.base.errors import BadInput

_TEXT = """\
simlab: how well can any method do on this problem, and how close is mine?

  simlab                                      one small problem, in seconds
  simlab spectrum=polynomial spectrum.alpha=1 p=50 d=5 'n=[100,1000,1e4]'
  simlab model=denoising 'spectrum.spikes=[8]' spectrum.noise=0 p=30 sigma=1
  simlab prior=trace prior.h=1 'estimators=[pca,bayes,my_file:my_estimator]'
  simlab -m n=100,1000 spectrum=polynomial,exponential
  simlab experiment=corollary1
  simlab-report results/default               a page, figures and tables
  simlab-plan spectrum=polynomial d=3 tolerance=0.05

A list or n={{from:100,to:1e6,points:9}} makes a sweep. A number may be a formula, as in 'p=4*d'.
The same command again resumes.

{keys}
Experiments
{experiments}

Exit status: 2 bad input, 3 a bound was contradicted, 1 something failed, otherwise 0.
Hydra's own options are under --hydra-help."""


def help_text(arguments: Sequence[str]) -> str:
    """The general help, or that of the model which the arguments name."""
    for argument in arguments:
        if argument.startswith("model="):
            return model_help(argument.removeprefix("model="))
    lines = []
    for name, path in experiment_files().items():
        try:
            title = read_experiment(path).get("title", "")
        except BadInput:
            title = "(its file cannot be read)"
        lines.append(f"  {name:<24}{title}")
    return _TEXT.format(keys=KEYS_HELP.read_text("utf-8"), experiments="\n".join(lines))


def model_help(name: str) -> str:
    from simlab.base.usercode import UserCode, is_user_code
    from simlab.cli.reference import help_lines, summary
    from simlab.problems import problem_class

    problem = problem_class(UserCode.load(name) if is_user_code(name) else name)
    return f"model={name}: {summary(problem)}\n{help_lines(problem.declared)}".rstrip()
