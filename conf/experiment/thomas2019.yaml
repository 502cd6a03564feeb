# @package _global_
# Figures 3 and 2 of Thomas et al., Science 366 (2019). Give the GPA table as data.path=gpa.csv.gz
defaults:
  - override /data: thomas2019/gpa

delta: 0.05
use_sensitive: false

algorithm:
  candidate_ratio: 0.4

study:
  sizes: [250, 500, 1000, 2000, 4000, 8000, 16000]

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      constraint: thomas2019/disparate_impact,thomas2019/demographic_parity,thomas2019/equal_opportunity,thomas2019/equalized_odds,thomas2019/predictive_equality,thomas2019/mean_error
      algorithm: thomas2019/hoeffding,thomas2019/t_test,tight,unconstrained
