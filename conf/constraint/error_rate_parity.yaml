name: error_rate_parity
epsilon: 0.1
