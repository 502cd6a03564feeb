# Every key and its default. The groups only fill some in, so a file of your own can be as short.
defaults:
  - _self_
  - data: adult
  - constraint: null
  - algorithm: tight
  - estimator: logistic
  - executor: local
  - experiment: null
  - override /hydra/hydra_logging: none
  - override /hydra/job_logging: none

task: classification  # or regression
delta: 0.05
alpha: 0.05  # for monitor
seed: 0
use_sensitive: false
missing_groups: error  # or keep: count such rows, and compare them in the other sensitive columns
prefit: false  # the estimator is trained already
positive_class: null  # which of its classes is data.positive, if they are not the labels
# Where to cut: at most one of these three.
threshold: null
costs: null  # {FP: 5, FN: 1}
selection_rate: null
low_is_positive: false  # a score below the threshold is the positive decision
choose: null  # for train: a certified row of alternatives.csv
reasons: null  # for predict: how many

out: null
home: outputs
model: null
certificate: null
run: null  # for replay
runs: []  # for compare
# For loading a model.
trusted: []
allow_other_version: false

data:
  name: null
  path: null
  sibling: null  # a file in the same folder, to read instead
  label: null
  range: null  # for a regression: [lowest, highest] of any label
  positive: null
  sensitive: null
  drop: []
  drop_missing: false
  missing_groups: error  # the same as above
  unknown_groups: null  # the words that mean no group; null takes the usual list
  missing_labels: error  # or keep: a constraint that reads no label uses such rows too
  prediction: null
  threshold: null
  low_is_positive: false  # the same as above
  score: null  # a column of a trained model's scores
  cluster: null  # a column that says whose each row is, or false if none does
  count: null  # a column with the number of people in each row, or false if none has
  unlabeled: null  # a second file, with no labels
  unlabeled_rows: null  # for studies: how many each trial draws
  # How to read a file; null detects it.
  separator: null
  decimal: null
  encoding: null
  sheet: null
  columns: null  # the names, for a file with no header
  # For data=synthetic; null takes the generator's default.
  rows: null
  features: null
  group_share: null
  base_rates: null
  noise: null
  seed: null

# With nothing chosen: demographic parity 0.05 on data=adult, the default string on data=synthetic.
constraint:
  name: null
  epsilon: null
  ratio: null
  groups: null
  reference: null
  intersect: false  # or true, or both
  min_share: null
  expression: null
  all_of: null

algorithm:
  name: null
  inequality: null  # a name, or {_target_: mine.Bound}
  candidate_ratio: 0.4
  inflation: 2.0
  selector: null  # for studies: {_target_: mine.Selector}

estimator: {}

executor:
  name: null
  workers: null
  address: null

study:
  sizes: [1000, 2000, 4000, 8000, 16000]  # or auto
  max_size: 256000  # where auto gives up
  trials: 50
  first_trial: 0
  chunk_size: null
  objective: nsf_rate

report:
  x: null

plan:
  shares: null
  base_rate: 0.5
  accuracy: null
  rmse: null

schedule:
  cron: null
  timezone: UTC
  interval: null

ui:
  mlflow_port: null
  prefect_port: null

# Hydra works in the results' folder: `out`, or a new one in `home`.
hydra:
  run:
    dir: ${results_folder:${out},${home}}
  sweep:
    dir: ${results_folder:${out},${home}}
    subdir: ${job_folder:${hydra.job.num}}
