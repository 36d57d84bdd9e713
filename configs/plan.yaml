# The settings of simlab-plan; null means "not set". See docs/planning.md.
defaults:
  - model: pca
  - spectrum: null
  - prior: null
  - _self_
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

# The problem: a spectrum, or else a pilot table.
p: null
d: null
target: null
indices: null
data: null
standardize: null
drop: null
confidence: null

# The goal: a tolerance, or else an angle.
tolerance: null
angle: null
probability: null

# How it runs.
rtol: null
seed: null
patient: null
out: results/plan

hydra:
  output_subdir: null
  run:
    dir: .
  job:
    name: simlab-plan
    chdir: false
