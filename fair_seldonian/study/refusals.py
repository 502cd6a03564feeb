"""All that can be refused about a study before its first trial, and which algorithms cannot take a constraint."""

import warnings

from ..certificate.draft import estimator_warnings
from ..data.sample import Sample
from ..errors import GuaranteeWarning, InputError, require_method
from ..findings import sentences
from ..options import Options
from ..stages import check_inputs, make_claim
from .holdout import check_holdout
from .own_test import check_own_test
from .selectors import selector_of


def check_study(sample: Sample, options: Options, *, replaces: bool = True) -> None:
    check_inputs(sample, options)
    options.specification.check_rows(sample)
    if sample.has_label_gaps:
        raise InputError("A study's population needs every label, so it takes no data.missing_labels=keep.")
    check_holdout(sample)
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
    if options.safety_test is not None:
        check_own_test(options.safety_test)
    if options.selector is not None:
        _check_selector(options)
    if reason := why_unfit(sample, options):
        raise InputError(reason)
    if options.selector is None and not options.has_safety_test:
        selector_of(options).check_installed()


def _check_selector(options: Options) -> None:
    keywords = dict.fromkeys(("constraints", "delta", "n_safety", "seed"))
    require_method(
        "algorithm.selector", options.selector, "select", "X", "y", "sensitive_features", **keywords
    )
    if options.estimator is not None:
        raise InputError("estimator has no effect beside algorithm.selector, which makes its own model.")


def why_unfit(sample: Sample, options: Options) -> str | None:
    """Why an algorithm cannot take a constraint that others can, if it cannot."""
    if options.has_safety_test:
        claim = make_claim(sample, options)
        try:
            options.chosen_variant.check(claim)
        except InputError as error:
            return str(error)
    if options.selector is not None or options.has_safety_test:
        return None
    if options.variant != "unconstrained" and not options.specification.is_plain_classifier:
        return f"algorithm={options.variant} trains for accuracy: it takes no regression, trained model, score or cut-off."
    if options.variant != "unconstrained" and (sample.strata.controls or len(sample.classes) > 2):
        return f"algorithm={options.variant} takes two classes, and no data.control."
    return selector_of(options).why_unfit(options.constraints, len(sample.strata.sensitive))
