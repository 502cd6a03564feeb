# `options` has every key and its default, from flows/config/settings.py.
# The groups only fill some in, so a file of your own can be as short.
defaults:
  - options
  - _self_
  - data: adult
  - constraint: null
  - algorithm: tight
  - estimator: logistic
  - executor: local
  - experiment: null
  - override /hydra/hydra_logging: none
  - override /hydra/job_logging: none

# Hydra works in the results' folder: `out`, or a new one in `home`.
hydra:
  run:
    dir: ${results_folder:${out},${home}}
  sweep:
    dir: ${results_folder:${out},${home}}
    subdir: ${job_folder:${hydra.job.num}}
