# Any parameter of the class can be set: estimator.n_estimators=300
_target_: sklearn.ensemble.RandomForestClassifier
n_estimators: 100
# Leaves of one row give scores of 0 and 1, which leave little room to trade accuracy for fairness.
min_samples_leaf: 5
