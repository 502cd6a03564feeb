# For task=regression. Set constraint.epsilon.
name: mean_error_parity
