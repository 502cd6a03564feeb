name: equalized_odds
epsilon: 0.1
