name: predictive_parity
epsilon: 0.1
