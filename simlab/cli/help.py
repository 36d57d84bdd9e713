"""The text of `simlab --help`."""

from simlab.base.catalogue import CONFIGS, experiment_files, read_experiment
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

The problem. A list, n={{from:100,to:1e6,points:9}} or cells=design.csv makes a sweep.
  model               {model}
  spectrum            {spectrum}
  prior               {prior}
  n, p, sigma, gamma  sample size, dimension, noise level, p/n; formulas such as 'p=4*d' work
  d, target, indices  the eigenspace: leading {{1..d}}, single {{d}}, or any indices from 1
  loss, at            hs, excess or operator; U fixed at identity, sparse, a file, or worst

What to try on it
  estimators          names, module:callable, or {{use:NAME,k:[5,10]}}; [] gives bounds only
  reference, claims   the estimator to compare with; your conjectured bounds

How it runs. The same command again resumes.
  rtol, reps, seed    a standard error of rtol × risk (0.01), or a number of replicates
  out, n_jobs         the folder (results/default) and the cores (all)
  shard, shards       one part of a job array; scheduler=ADDRESS uses Dask
  time_limit, dry_run seconds a cell; dry_run=true lists the cells and their cost

Exit status: 2 bad input, 3 a proven bound was violated, 1 something failed, otherwise 0.
Hydra's own options are under --hydra-help.

Experiments
{experiments}"""


def help_text() -> str:
    groups = {
        group: ", ".join(sorted(path.stem for path in (CONFIGS / group).glob("*.yaml")))
        for group in ("model", "spectrum", "prior")
    }
    lines = []
    for name, path in experiment_files().items():
        try:
            title = read_experiment(path).get("title", "")
        except BadInput:
            title = "(its file cannot be read)"
        lines.append(f"  {name:<24}{title}")
    return _TEXT.format(experiments="\n".join(lines), **groups)
