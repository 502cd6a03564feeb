# For task=regression. Set constraint.epsilon.
name: mse_parity
