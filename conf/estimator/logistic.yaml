# The built-in logistic search, or least squares under task=regression. It has nothing to tune. Giving a
# parameter, such as estimator.C=0.1, switches to scikit-learn's LogisticRegression or Ridge.
_target_: null
