# A baseline for studies: the estimator alone, with no constraint and no safety test.
name: unconstrained
