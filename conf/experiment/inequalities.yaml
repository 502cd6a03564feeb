# @package _global_
# The five inequalities on the same samples, under one variant.
defaults:
  - override /algorithm: opt

study:
  sizes: [1000, 2000, 4000, 8000, 16000, 32000, 64000]

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      algorithm.inequality: hoeffding,empirical_bernstein,betting,t_test,exact
