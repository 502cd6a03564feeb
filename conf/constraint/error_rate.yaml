name: error_rate
epsilon: 0.1
