# Defaults live in the Python interface; null means "not set". See docs/configuration.md.
defaults:
  - model: pca
  - spectrum: null
  - prior: null
  - _self_
  - experiment: null
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

# The problem. A list, or {from: 100, to: 1e6, points: 9}, is an axis of the sweep.
n: null
p: null
d: null
sigma: null
gamma: null
target: null
indices: null
loss: null
at: null
support: null
cells: null

# What to try on it.
estimators: null
reference: null
claims: null

# How precisely.
reps: null
rtol: null
max_reps: null
seed: null

# Where and on what.
out: null
n_jobs: null
backend: null
scheduler: null
shard: null
shards: null
time_limit: null
dry_run: null
replay: null

hydra:
  output_subdir: null
  run:
    dir: .
  job:
    name: simlab
    chdir: false
