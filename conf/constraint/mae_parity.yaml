# For task=regression. Set constraint.epsilon.
name: mae_parity
