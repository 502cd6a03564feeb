"""All that can be refused about a study before its first trial, and which algorithms cannot take a constraint."""

import importlib.util
import warnings

from ..certificate.draft import estimator_warnings
from ..data.sample import Sample
from ..errors import GuaranteeWarning, InputError, require_method
from ..findings import sentences
from ..options import Options
from ..stages import check_inputs, make_claim
from .holdout import Holdout
from .selectors import why_unfit_for_fairlearn


def check_study(sample: Sample, options: Options, *, replaces: bool = True) -> None:
    check_inputs(sample, options)
    options.specification.check_rows(sample)
    if sample.has_label_gaps:
        raise InputError("A study's population needs every label, so it takes no data.missing_labels=keep.")
    if not Holdout(sample).is_aside.any():
        raise InputError(
            "The table has too few people in each group to hold some out and score a trial's model on them. "
            "Study a larger table, or fewer groups."
        )
    for text in sentences(estimator_warnings(options.specification)):
        warnings.warn(text, GuaranteeWarning, stacklevel=2)
    frame = sample.sampling_frame
    if options.unlabeled_rows is not None and not frame.labelled:
        raise InputError("With no labels, n is the number of unlabelled rows. Leave data.unlabeled_rows out.")
    if not replaces and frame.labelled and (frame.unlabelled or options.unlabeled_rows):
        raise InputError(
            "study.replace=false draws from one table, so it takes no unlabelled rows beside it."
        )
    if sample.reweighting is not None and options.unlabeled_rows:
        raise InputError(
            "data.unlabeled_rows cannot be combined with data.weight or target_shares: that is not proved."
        )
    if sample.strata.controls and options.safety_test is not None:
        raise InputError(
            "algorithm.safety_test is not told the strata, so it cannot be combined with data.control."
        )
    for name in ("selector", "safety_test"):
        if getattr(options, name) is not None and (frame.unlabelled or options.unlabeled_rows):
            raise InputError(
                f"algorithm.{name} is given labelled rows only, so it cannot be studied with unlabelled ones."
            )
    told = {"constraints": None, "delta": None}
    if (test := options.safety_test) is not None:
        require_method(
            "algorithm.safety_test", test, "upper_bound", "y", "outputs", "sensitive_features", **told
        )
    if (selector := options.selector) is not None:
        told |= {"n_safety": None, "seed": None}
        require_method("algorithm.selector", selector, "select", "X", "y", "sensitive_features", **told)
        if options.estimator is not None:
            raise InputError("estimator has no effect beside algorithm.selector, which makes its own model.")
    if reason := why_unfit(sample, options):
        raise InputError(reason)
    if selector is None and options.variant == "fairlearn" and importlib.util.find_spec("fairlearn") is None:
        raise InputError("algorithm=fairlearn needs the optional Fairlearn package: pip install fairlearn")


def why_unfit(sample: Sample, options: Options) -> str | None:
    """Why an algorithm cannot take a constraint that others can, if it cannot."""
    if options.has_safety_test:
        claim = make_claim(sample, options)
        try:
            options.chosen_variant.check(claim)
        except InputError as error:
            return str(error)
    if options.selector is not None or options.variant != "fairlearn":
        return None
    if not options.specification.is_plain_classifier:
        return "algorithm=fairlearn trains for accuracy: it takes no regression, trained model, score or cut-off."
    if sample.strata.controls or len(sample.classes) > 2:
        return "algorithm=fairlearn takes two classes, and no data.control."
    return why_unfit_for_fairlearn(options.constraints, len(sample.strata.sensitive))
