# Any parameter of the class can be set: estimator.max_iter=300
_target_: sklearn.ensemble.HistGradientBoostingClassifier
