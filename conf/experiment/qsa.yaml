# @package _global_
# The published Quasi-Seldonian Algorithm's defaults.
defaults:
  - override /data: synthetic
  - override /constraint: default
  - override /algorithm: base

algorithm:
  inequality: hoeffding
  candidate_ratio: 0.4
