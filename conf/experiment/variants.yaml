# @package _global_
# The variants on the same samples. A new one goes last, so that the others keep their folders' numbers.
study:
  sizes: [1000, 2000, 4000, 8000, 16000, 32000, 64000]

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      algorithm: base,mod,const,bound,opt,tight,affine
