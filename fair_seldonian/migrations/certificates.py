"""Certificates of formats 1 and 2.

They held sentences, which are kept as written. Those that `verify` demands also get their code and figures, by the
wording of their day, which is fixed here.

Format 1 has no date, file name, alternatives or regressors, and its test had no bets, rewordings or nested groups.
Format 2 states its test's `edition`. Both count every combination of groups, however small. A lifted certificate has
`issued_in_format`, and its sentences under `written`.
"""

import ast
import base64
import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from ..errors import InputError
from ..findings import AS_WRITTEN, Finding
from ..guarantee.expression import Estimand
from ..guarantee.groups import Strata
from ..guarantee.inequalities import Betting
from ..guarantee.means import Mean, indicator
from ..guarantee.rows import DecisionRows
from ..guarantee.safety import EDITION, Claim, Edition
from ..guarantee.statistics import SufficientStatistics

_NUMBER = r"[-+.\de]+|inf"
_TEXT = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_VARIES = r", with a threshold that varies by row"
_SHIFTS = r", with a shift that varies by row, on (?P<columns>.*)"
_SENTENCES = {
    "column_not_mentioned": rf"No constraint mentions the sensitive column (?P<column>{_TEXT}), so the promise .*",
    "nearly_constant": r"The model is nearly constant: it gives (?P<share>[\d.]+%) of the safety rows .*",
    "no_more_accurate": r"The model is no more accurate than .* label \((?P<majority>[\d.]+%)\)\.",
    "costs_no_less": rf"The model costs no less than .* \((?P<blind>{_NUMBER}) a row\)\.",
    "no_better_than_constant": rf"The model predicts no better than .* its MSE is (?P<mse>{_NUMBER}), and the "
    rf"constant's (?P<constant>{_NUMBER})\. A constant .*",
    "selection_rate_missed": r"The selection rate is (?P<rate>[\d.]+%), not (?P<wanted>[\d.]+%): the candidate .*",
    "reads_groups": r"The model reads the sensitive column\(s\) when it decides\.",
    "model_chosen": r"After the test, the user chose this model, row (?P<row>\d+) of .* all (?P<certified>[\d,]+) .*",
}
_MODELS = {
    "logistic": r"logistic regression on \d+ column\(s\): (?P<columns>.*)",
    "least_squares": r"least squares on \d+ column\(s\): (?P<columns>.*)",
    "score_column": rf"the scores in (?P<column>{_TEXT}){_VARIES} around (?P<cut_off>{_NUMBER}), on (?P<columns>.*)",
    "prediction_column": rf"the predictions in (?P<column>{_TEXT}){_SHIFTS}",
    "trained_classifier": rf"the trained (?P<estimator>.*){_VARIES} around (?P<cut_off>its own|{_NUMBER}), "
    r"on (?P<columns>.*)",
    "trained_regressor": rf"the trained (?P<estimator>.*){_SHIFTS}",
    "classifier": rf"(?P<estimator>.*){_VARIES}, on (?P<columns>.*)",
    "regressor": rf"(?P<estimator>.*){_SHIFTS}",
}
_DROPPED = re.compile(
    r"(In the unlabelled rows: )?Dropped ([\d,]+) of ([\d,]+) rows: (.* is missing in .*)\.", re.S
)
_MOST_LISTED, _LONGEST_QUOTED = 40, 60
_CELLS, _SUMMED = ("TN", "FP", "FN", "TP"), ("1", "MEAN", "ME", "MAE", "MSE")  # by their places
_EDITIONS = {
    1: Edition(1, rewords=False, bets_on_blocks=False, pools=False, steps_back=False, judges_gain=False),
    2: Edition(2, pools=False, steps_back=False, judges_gain=False),
    EDITION.number: EDITION,
}


def lift_certificate(stored: dict[str, Any]) -> dict[str, Any]:
    """As format 3 has it. What was not recorded then is None."""
    version = stored["format_version"]
    if version >= 3 and stored.get("issued_in_format", 3) == 3:
        _check_is_whole(stored)
        return stored
    if version >= 3:
        return _with_figures(stored)
    lifted = {"issued": None, "subject": None, "verdicts": None, "own_inequality": False, **stored}
    lifted |= {"format_version": 3, "issued_in_format": version, "split_by_seed_alone": True}
    lifted.pop("disclosure", None)  # it follows from the path
    lifted["evidence"] = _lift_evidence(stored["evidence"])
    for key in ("notes", "warnings", "reasons", "advice"):
        lifted[key] = list(map(_as_written, stored[key]))
    lifted["comparisons"] = [each | {"method": _as_written(each["method"])} for each in stored["comparisons"]]
    lifted["spending"] = [each | {"on": _as_written(each["on"])} for each in stored["spending"]]
    if stored["model"] is not None:
        lifted["model"] = _as_written(stored["model"])
    if stored.get("subject", {}).get("cut_off"):
        lifted["subject"] = stored["subject"] | {"cut_off": _cut_off(stored["subject"]["cut_off"])}
    return _with_figures(lifted)


def _with_figures(lifted: dict[str, Any]) -> dict[str, Any]:
    """They are read from the sentences every time, so that what is checked is what is shown."""

    def read(each: dict[str, Any], recognise: Callable[[str], dict[str, Any]]) -> dict[str, Any]:
        if each.get("written") is None:  # this release added it
            return each
        return recognise(each["written"]) | {"written": each["written"]}

    return lifted | {
        "notes": [read(each, partial(_note, evidence=lifted["evidence"])) for each in lifted["notes"]],
        "warnings": [read(each, partial(_recognised, _SENTENCES)) for each in lifted["warnings"]],
        "model": lifted["model"] and read(lifted["model"], _model),
    }


def _check_is_whole(stored: dict[str, Any]) -> None:
    """Only one that was lifted may lack facts, or have sentences in their place."""
    if missing := [key for key in ("issued", "subject", "verdicts") if stored.get(key) is None]:
        raise InputError(f"The certificate is damaged: it lacks {', '.join(missing)}.")
    findings = [each for key in ("notes", "warnings", "reasons", "advice") for each in stored.get(key) or ()]
    findings += [stored.get("model"), *(each["method"] for each in stored.get("comparisons") or ())]
    findings += [each["on"] for each in stored.get("spending") or ()]
    if any(
        isinstance(each, dict) and ("written" in each or each.get("code") == AS_WRITTEN) for each in findings
    ):
        raise InputError("The certificate is damaged: it has a sentence in place of a finding.")


def unbound_estimator_warning(issued_in_format: int, description: Finding | None) -> str | None:
    """Format 1 bound all of a logistic model, which lies in model.json."""
    if issued_in_format > 1 or description is None or description.code == "logistic":
        return None
    return (
        "A format 1 certificate does not bind estimator.skops. Another estimator would pass this check if it scored "
        "the model's 32 probe rows alike, or if there are none. Train again for a certificate that binds it."
    )


def _as_written(sentence: str) -> dict[str, Any]:
    if not isinstance(sentence, str):
        raise TypeError(f"{sentence!r} is no sentence")
    return {"code": AS_WRITTEN, "written": sentence}


def _model(sentence: str) -> dict[str, Any]:
    found = _recognised(_MODELS, sentence)
    if found["code"] == "score_column":
        found["figures"]["low_is_positive"] = False
    if found["code"] not in ("logistic", "least_squares") and sentence.endswith(", on the columns as given"):
        found.get("figures", {})["columns"] = None
    return found


def _recognised(patterns: dict[str, str], sentence: str) -> dict[str, Any]:
    for code, pattern in patterns.items():
        if found := re.fullmatch(pattern, sentence, re.S):
            figures = {name: _figure(name, text) for name, text in found.groupdict().items()}
            return {"code": code, "figures": figures}
    return _as_written(sentence)


def _figure(name: str, text: str) -> Any:
    if name == "estimator":
        return text
    if name == "columns":
        return text.split(", ") if text else []
    if text == "its own":
        return None
    if name == "column":
        return ast.literal_eval(text)
    if name in ("row", "certified"):
        return int(text.replace(",", ""))
    if text.endswith("%"):
        return float(text[:-1]) / 100
    return float(text)


def _note(sentence: str, evidence: dict[str, Any]) -> dict[str, Any]:
    if dropped := _DROPPED.fullmatch(sentence):
        count, rows = (int(each.replace(",", "")) for each in dropped.group(2, 3))
        note = {"code": "rows_dropped", "figures": {"count": count, "rows": rows, "missing": [dropped[4]]}}
        return {"code": "in_unlabelled_rows", "figures": {"note": note}} if dropped[1] else note
    for at, column in enumerate(evidence["columns"]):
        start = f"In {column}, no constraint mentions "
        if sentence.startswith(start):
            groups = _listed(
                sentence.removeprefix(start), column, {values[at] for values in evidence["strata"]}, evidence
            )
            return {"code": "groups_not_mentioned", "figures": {"column": column, "groups": groups}}
    return _recognised(_SENTENCES, sentence)


def _listed(text: str, column: str, tested: set[str], evidence: dict[str, Any]) -> list[str]:
    """A list cut long names short, and stopped after forty. The strata have them in full."""
    groups = []
    for name in map(ast.literal_eval, re.findall(_TEXT, text)):
        whole = [
            each
            for each in tested
            if len(each) > _LONGEST_QUOTED and name == f"{each[: _LONGEST_QUOTED - 3]}..."
        ]
        groups += sorted(whole) or [name]
    if len(groups) >= _MOST_LISTED and re.search(r" and [\d,]+ more\.$", text):
        mentioned = set(_values_in(evidence["constraints"], column))
        groups += sorted(tested - mentioned - {"", *groups})
    return list(dict.fromkeys(groups))


def _values_in(tree: Any, column: str) -> Iterator[str | None]:
    if isinstance(tree, dict):
        yield tree["group"].get(column)
    elif isinstance(tree, list):
        for each in tree:
            yield from _values_in(each, column)


def _cut_off(words: str) -> dict[str, Any]:
    last = words.split()[-1]
    threshold = last if last == "median" else float(last)
    return {"threshold": threshold, "low_is_positive": words.startswith("below")}


def _lift_evidence(stored: dict[str, Any]) -> dict[str, Any]:
    lifted = {"edition": 1, **stored}
    if stored.get("path", {}).get("candidate_cells") is not None:
        lifted["path"] = stored["path"] | {"learned_from_candidates": True}
    if "sums" in stored:
        lifted["sums"] = [
            {" ".join(sorted(name.split())): sums for name, sums in each.items()} for each in stored["sums"]
        ]
    if "transcript" in stored:
        lifted["transcript"] = dict(stored["transcript"])
        for part in stored["transcript"].keys() & {"bounds", "rounds"}:
            lifted["transcript"][part] = {
                _by_name(asked): each for asked, each in stored["transcript"][part].items()
            }
    return lifted


def _by_name(question: str) -> str:
    """A question knew cells and measures by their places."""
    terms, *numbers = json.loads(question)
    named = []
    for weight, group, without, cells, factors in terms:
        names = _CELLS if len(factors) == len(_CELLS) else _SUMMED
        by_name = {name: each for name, each in sorted(zip(names, factors, strict=True)) if each != "0"}
        named.append([weight, group, without, [_CELLS[each] for each in cells], by_name])
    return json.dumps([named, *numbers], ensure_ascii=False)


def as_issued(
    claim: Claim,
    stats: SufficientStatistics,
    edition: int,
    issued_in_format: int,
    listed: dict[str, Any] | None,
) -> tuple[Claim, SufficientStatistics]:
    """For the test that issued the certificate. Until the third, `betting` listed each rate's events."""
    if edition not in _EDITIONS:
        raise ValueError(f"its test is of edition {edition!r}, which this release does not know")
    if edition > issued_in_format or (edition < EDITION.number) != (issued_in_format < 3):
        raise ValueError(f"no certificate of format {issued_in_format} has a test of edition {edition}")
    claim = replace(claim, edition=_EDITIONS[edition])
    if edition == EDITION.number:
        if listed is not None:
            raise ValueError("its test lists no events")
        return claim, stats
    if claim.inequality.name == Betting.name:
        claim = replace(claim, inequality=_ListedBetting())
    if listed is None:
        return claim, stats
    if "events" in listed:
        return claim, _with_events(stats, claim.estimands, listed["events"])
    return claim, _with_rows(stats, listed)


class _ListedBetting(Betting):
    keeps_events = True


@dataclass(frozen=True)
class _Events:
    by_rate: dict[Mean, list[np.ndarray]]  # for each model, whether each counted row had the event

    def only(self, models: Any) -> "_Events":
        return _Events(
            {rate: [each[at] for at in np.arange(len(each))[models]] for rate, each in self.by_rate.items()}
        )

    def values(self, strata: Strata, mean: Mean) -> list[np.ndarray]:
        """A cell stands for all that no measure tells from it, so any sum of measures comes out as it was."""
        rates = [rate for rate in self.by_rate if rate.row_set == mean.row_set]
        if not rates:
            raise ValueError("a measure has no event sequence")
        by_model = []
        for events in zip(*map(self.by_rate.__getitem__, rates), strict=True):
            fits = indicator(mean.rows)
            for rate, happened in zip(rates, events, strict=True):
                fits = fits & (rate.readings[1] == happened[:, None])
            if not fits.any(axis=1).all():
                raise ValueError("the event sequences contradict each other")
            by_model.append(mean.readings[1].astype(float)[fits.argmax(axis=1)])
        return by_model


def _rates(measures: list[Estimand]) -> list[Mean]:
    rates = []
    for each in measures:
        names = ("FP", "FN") if each.name == "COST" else (each.name,)
        rates += [Estimand(name, each.group).mean for name in names]
    return rates


def _with_events(
    stats: SufficientStatistics, measures: list[Estimand], written: list[list[str]]
) -> SufficientStatistics:
    by_rate = {}
    for rate, texts in zip(_rates(measures), written, strict=True):
        events, rows = stats.count(rate)
        by_rate[rate] = [_bits(text, int(n)) for text, n in zip(texts, rows, strict=True)]
        if [each.sum() for each in by_rate[rate]] != events.tolist():
            raise ValueError("the event sequence does not add up to the counts")
    return SufficientStatistics(stats.strata, stats.counts, _Events(by_rate))


def _with_rows(stats: SufficientStatistics, listed: dict[str, Any]) -> SufficientStatistics:
    stratum = np.frombuffer(base64.b64decode(listed["stratum"]), dtype="<u2")
    decisions = np.array([_bits(text, len(stratum)) for text in listed["decisions"]])
    ordered = SufficientStatistics.of(
        stats.strata, DecisionRows(stratum, _bits(listed["labels"], len(stratum)), decisions)
    )
    if not np.array_equal(ordered.counts, stats.counts):
        raise ValueError("the event sequence does not add up to the counts")
    return ordered


def _bits(text: str, count: int) -> np.ndarray:
    packed = np.frombuffer(base64.b64decode(text), dtype=np.uint8)
    if len(packed) != (count + 7) // 8:
        raise ValueError("an event sequence is not as long as its counts say")
    return np.unpackbits(packed, count=count).astype(bool)
