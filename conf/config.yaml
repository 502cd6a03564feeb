# Every key and its default, beside the library's options, which `options` brings from their declarations.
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

task: classification  # or regression
alpha: 0.05  # for monitor
choose: null  # for train: a certified row of alternatives.csv
reasons: null  # for predict: how many
cut_offs: false  # for predict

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
  sensitive: null
  drop: []
  drop_missing: false
  prediction: null
  cluster: null  # a column that says whose each row is, or false if none does
  count: null  # a column with the number of people in each row, or false if none has
  unlabeled: null  # a second file, with no labels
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
