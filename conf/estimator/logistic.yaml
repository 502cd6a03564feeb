# The built-in logistic search, which has nothing to tune. Giving a parameter, such as
# estimator.C=0.1, switches to scikit-learn's LogisticRegression.
_target_: null
