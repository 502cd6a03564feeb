# For task=regression. Set constraint.epsilon.
name: bounded_mean_error
