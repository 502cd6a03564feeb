"""The measures in words."""

# Each measure's name, the rows that it is taken over, and the event that it counts.
MEASURES = {
    "TP": ("True positives", "rows", "positive and decided positive"),
    "FP": ("False positives", "rows", "negative but decided positive"),
    "TN": ("True negatives", "rows", "negative and decided negative"),
    "FN": ("False negatives", "rows", "positive but decided negative"),
    "PR": ("Positive rate", "rows", "decided positive"),
    "NR": ("Negative rate", "rows", "decided negative"),
    "TPR": ("True positive rate", "rows with the positive label", "decided positive"),
    "FNR": ("False negative rate", "rows with the positive label", "decided negative"),
    "FPR": ("False positive rate", "rows with the negative label", "decided positive"),
    "TNR": ("True negative rate", "rows with the negative label", "decided negative"),
    "ACC": ("Accuracy", "rows", "decided rightly"),
    "ERR": ("Error rate", "rows", "decided wrongly"),
    "PPV": ("Positive predictive value", "rows decided positive", "with the positive label"),
    "NPV": ("Negative predictive value", "rows decided negative", "with the negative label"),
}
# The others' names, and what they are the mean of.
MEANS = {
    "COST": ("Cost for a row", "cost of the decision"),
    "MEAN": ("Mean prediction", "prediction"),
    "ME": ("Mean error", "prediction minus the label"),
    "MAE": ("Mean absolute error", "distance of the prediction from the label"),
    "MSE": ("Mean squared error", "squared distance of the prediction from the label"),
}


def name_of(measure: str) -> str:
    """Within a sentence."""
    plain = {"PR": "selection rate", "NR": "rejection rate"}
    name = (MEASURES[measure] if measure in MEASURES else MEANS[measure])[0].lower()
    return plain.get(measure, f"share of {name}" if name.endswith("s") else name)


def meaning_of(measure: str) -> str:
    if measure in MEASURES:
        return f"of a group's {MEASURES[measure][1]}, the share {MEASURES[measure][2]}"
    return f"over a group's rows, the mean {MEANS[measure][1]}"
