# For task=regression. Set constraint.epsilon.
name: mean_prediction_parity
