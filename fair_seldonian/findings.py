"""A finding is a code with its figures: a note, a warning, a reason, a next step or a description.

Files hold findings and `verify` compares them, so a code and its figures' names are fixed once released. Their wording
stands here alone, and may change freely.
"""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, model_validator

from .spelling import count, listing, quote

CELL = "cell"  # a figure that quotes somebody's cell. It is for the terminal, and is never stored.
AS_WRITTEN = "as_written"  # the code of a sentence that came without its figures
_MOST_QUOTED = 5

# In a template, <a part> is shown only if each figure in it is there, and `_STYLES` add to Python's format specs.
WORDING = {
    AS_WRITTEN: "",
    # How a file was read
    "sheet_read": "Read sheet {sheet:quote}.",
    "windows_1252": "The file was read as Windows-1252<, which gives {word!r}><, which gives {cell!r}>. "
    "If that is wrong, name its encoding, as in data.encoding=cp1251.",
    "title_lines_skipped": "Skipped {count:#line} above the header<, starting {cell:quote}>.",
    "title_rows_skipped": "Skipped {count:#row} above the header<, starting {cell:quote}>.",
    "header_skipped": "Skipped {place} {number}, a header with the names in data.columns.",
    "repeated_headers_skipped": "Skipped {count:#repeat} of the header.",
    "footer_skipped": "Skipped {place} {number} below the data<: {cell:quote}>.",
    "multiline_cells": "Read {count:#cell} of several lines (first: line {line}).",
    "equal_columns": "Read columns {places:join and }, each named {column:quote} and with equal values, as one.",
    "spreadsheet_errors": "Read {count:#spreadsheet error} in {column:quote} as missing.",
    "percentages": "Read the percentages in {column:quote} as fractions: 12% is 0.12.",
    "unit_removed": "Read {column:quote} as plain numbers, without the unit {unit:quote}.",
    "text_among_numbers": "Read {column:quote} as categories, not numbers: it has {cell|text} in {place} {number}.",
    "decision_read_as": "In {column:quote}, read {value:quote} as {label:quote}.",
    "rows_dropped": "Dropped {count:,} of {rows:,} rows: {missing:join; }.",
    "value_missing": "{column:quote} is missing in {count:#row} (first: {first})",
    "columns_dropped": "Left out as asked: {columns:list}.",
    "nameless_column": "Left out column {number}, which has no name.",
    "passed_on_untidied": "The trained model got {column:quote} as it is written, with its stray spaces or unusual "
    "characters.",
    "in_unlabelled_rows": "In the unlabelled rows: {note}",
    "empty_column": "The column {column:quote} has no values; every row was scored as missing it.",
    "unusual_scale": "{column:quote} is about {cell:g} here, but was about {trained:g} in training. "
    "Check its unit and decimal mark.",
    "unseen_values": "The model does not know the value of {column:quote} in {count:#row} ({cell:list5}), and took it "
    "as none of those that it knows.",
    # How the rows were read
    "spellings_merged": "In {column:quote}, read {merges:join; }.",
    "spelled_as": "{spellings:list5} as {value:quote}",
    "groups_merged": "{spellings:list} were read as one group, and are covered only together.",
    "no_group": "In {column:quote}, read {values:list5} as no group.",
    "labels_missing": "{count:,} of {rows:,} rows have no label. A measure that reads none is about every row; any "
    "other, and the accuracy, only about those whose label is known.",
    "drawn_with_replacement": "{count:,} of the {rows:,} rows repeat another row exactly, as draws with replacement "
    "from a larger table do. The promise is about that table.",
    "table_of_counts": "Each of the table's {rows:,} rows stands for as many people as its count says.",
    "scores_cut": "A decision is {positive:quote} where {column:quote} is {cut_off}.",
    "at_least": "at least {threshold:.15g}",
    "below": "below {threshold:.15g}",
    "above_median": "above the median",
    "below_median": "below the median",
    "decisions_joined": "In {column:quote}, {positive:quote} is compared with {others:list} together.",
    "unlabelled_rows_unused": "Every constraint needs labels, so the unlabelled rows were not used.",
    # The features
    "column_left_out": "The column {column!r} was left out of the features: {why}.",
    "is_date": "it holds dates",
    "is_id": "it looks like a person's id",
    "is_row_number": "it numbers the rows, as an id does",
    "is_free_text": "nearly every row has its own value, as in an id or free text",
    "is_group_copy": "its values follow from the sensitive column {sensitive!r}",
    "has_no_repeats": "no value repeats",
    "is_empty": "it is empty in the candidate rows",
    "is_nearly_empty": "it is nearly empty in the candidate rows",
    "rare_categories": "Only the {count} commonest values of {column!r} are told apart.",
    # The model
    "logistic": "logistic regression on {columns:size} column(s): {columns:join, }",
    "least_squares": "least squares on {columns:size} column(s): {columns:join, }",
    "classifier": "{estimator}, with an adjusted threshold, on {columns:columns}",
    "trained_classifier": "the trained {estimator}, with an adjusted threshold around "
    "{cut_off|its own:.10g}, on {columns:columns}",
    "score_column": "the scores in {column!r}<, of which a low one is positive{low_is_positive:if}>, with an adjusted "
    "threshold around {cut_off:.10g}, on {columns:columns}",
    "multiclass": "<the trained {is_given:if}>{estimator}, with adjusted odds between the classes, on {columns:columns}",
    "regressor": "{estimator}, with a shift that varies by row, on {columns:columns}",
    "trained_regressor": "the trained {estimator}, with a shift that varies by row, on {columns:columns}",
    "prediction_column": "the predictions in {column!r}, with a shift that varies by row, on {columns:columns}",
    "reads_groups": "The model reads the sensitive column(s) when it decides.",
    "pipeline_got_encoded_columns": "The pipeline was given encoded columns, because it failed {error}",
    "logistic_replaced_estimator": "A class has only {rows} candidate row(s), so logistic regression replaced the "
    "estimator.",
    "least_squares_replaced_estimator": "With only {rows} labelled candidate row(s), least squares replaced the "
    "estimator.",
    "monotone_columns_unread": "The model is declared monotone in {columns:all}, so the adjustment reads none of those.",
    "adjustment_reads": "It reads {columns:all}.",
    "same_for_all": "The adjustment is the same for everyone, and reads no column<: the cut-off is {cut_off:.10g}>.",
    "cut_offs_by_group": "Each group that is compared has a cut-off of its own<: {cut_offs:join; }>.",
    "cut_off_of": "{cut_off:.10g} for {group}",
    "reads_protected": "By their names, {columns:all} may be protected traits. Check that the adjustment may read them; "
    "adjust_on limits it.",
    "driven_by": "It is driven by {columns:join, }.",
    "driver": "{column:quote} ({share:.0%})",
    "tells_group": "From its columns, it tells {group} from the others with an AUC of {auc:.2f}, where 0.5 is chance "
    "and 1 is certainty.",
    "odds_limited": "No cut-off moves the odds by more than a factor of {factor:g}<, so all lie from {low:.6g} to "
    "{high:.6g}>.",
    "shift_limited": "No prediction moves by more than {by:amount}.",
    "cut_off_placed": "{setting} put the cut-off of the <score {column!r}><trained model's score{is_trained:if}> at "
    "{cut_off:.6g}, before the adjustment.",
    "high_score_unchecked": "A higher {column!r} was taken to speak for {positive!r}, as low_is_positive says. With no "
    "labels that could not be checked.",
    "low_score_unchecked": "A lower {column!r} was taken to speak for {positive!r}, as low_is_positive says. With no "
    "labels that could not be checked.",
    "positive_class_taken": "The trained model's class {own!r} was taken for the label {positive!r}, as asked.",
    "model_chosen": "After the test, the user chose this model, row {row} of the alternatives. The promise covers all "
    "{certified:,} certified models at once. The predicted bound is that of the model first returned.",
    "probes_removed": "Probe rows were removed from the model, whose digest was {digest}.",
    # The test
    "joint_test": "exact joint test",
    "hedged_bet": "hedged bet",
    "union_bound": "{inequality} bounds",
    "against_the_rest": "{methods:join and }, against the other rows",
    "intervals": "{inequality} intervals",
    "one_bound": "one {inequality} bound",
    "order_statistics": "a cut-off placed among each group's rows",
    "cut_offs_placed": "placing the cut-offs of {groups} groups",
    "two_sided_interval": "a two-sided interval for {measure}",
    "comparisons": "<{count} parts tested together, such as >{first}"
    "<, on {models} models in a fixed order ({accepted} accepted)>",
    "rows_withheld": "The outcomes of {rows:,} tested row(s) are in none of the counts here, which would otherwise "
    "show those of fewer than {fewest} people. They still count towards the verdict.",
    "own_inequality_had": "The inequality {inequality} had {facts:join, }.",
    "own_measure": "{name} is the user's own measure, from {author}, with values from {low:g} to {high:g}. Its sums were "
    "tested. Its code is not kept here, and Fair-Seldonian does not vouch for what it means.",
    "source_file": "a source file with the SHA-256 {digest}",
    "groups_not_mentioned": "In {column}, no constraint mentions {groups:list}.",
    # Warnings
    "column_not_mentioned": "No constraint mentions the sensitive column {column!r}, so the promise does not cover it.",
    "nearly_constant": "The model is nearly constant: it gives {share:.1%} of the safety rows the same decision. "
    "A constant model meets most fairness constraints, and is of no use.",
    "class_hardly_decided": "The class {name!r} is hardly ever decided: for {decided:,} tested rows, where {labelled:,} "
    "have it. A class that nobody gets is even-handed, and may be of no use.",
    "little_gain": "The model is of little use: its {loss} is {model:.3g}, where a rule that reads nothing has {blind:.3g}"
    "<, and the model with no constraint {start:.3g}><, and the given one {given:.3g}>.",
    "no_more_accurate": "The model is no more accurate than always giving the commonest label ({majority:.1%}).",
    "costs_no_less": "The model costs no less than giving every row the same decision ({blind:.3g} a row).",
    "no_better_than_constant": "The model predicts no better than one constant for everyone: its MSE is {mse:.4g}, and "
    "the constant's {constant:.4g}. A constant need not meet the constraints.",
    "selection_rate_missed": "The selection rate is {rate:.1%}, not {wanted:.1%}: the candidate rows are few, or many "
    "tie.",
    "labels_equal_outputs": "The labels equal the outputs in every row, so whatever reads them looks perfect. If the "
    "true outcomes are not known, give no labels.",
    "label_copy": "The feature {column!r} is a copy of the label {label!r}, which new rows will not have.",
    "frozen_part": "The estimator holds a part that was fitted beforehand. If it saw these rows, the promise is void.",
    "fitted_again": "The estimator is already fitted, but a copy of it was trained again on the candidate rows. "
    "To certify it as it is, set prefit=True.",
    "inequality_refuted": "{inequality} is NOT valid: on 100 equal values it is lower than any valid bound can be.",
    "own_inequality": "The test rests on the user's own inequality, {inequality}. Fair-Seldonian has not checked it "
    "and does not vouch for it: if it is wrong, the promise is void.",
    "approximate_test": "The t test is approximate: with few rows or rare events the error rate can exceed δ.",
    "several_attempts": "These rows have had k = {attempts} attempts. Attempts fixed in advance weaken δ to k·δ = "
    "{overall:.3g}; one shaped by an earlier result has no guarantee.",
    "version_change": "The model was certified under scikit-learn {certified} and loaded under {loaded}. It scored its "
    "made-up probe rows as before, which does not prove that it decides every row alike.",
    # Why a test was not passed
    "descriptive_only": "The median was taken from these rows, so each decision depends on them all and no test "
    "applies. To test, give the cut-off that is really used as the threshold.",
    "unforeseen_group": "The group {group} occurs only in the safety rows, so it is too small to certify. "
    "Merge it with another.",
    "too_few_to_count": "{measure} is unknown: {group} has too few tested rows to count without showing the outcomes "
    "of fewer than {fewest} people.",
    "too_few_to_sum": "{measure} is unknown: it has fewer than {fewest} tested rows, whose sums would give a person's "
    "values away.",
    "no_rows": "{measure} is unknown: {group} has no rows among the tested rows.",
    "no_rows_counted": "{measure} is unknown: it counts none of the tested rows of {group}.",
    "no_positive_labels": "{measure} is unknown: {group} has no rows with the positive label among the tested rows.",
    "no_negative_labels": "{measure} is unknown: {group} has no rows with the negative label among the tested rows.",
    "no_positive_decisions": "{measure} is unknown: {group} has no positive decisions among the tested rows.",
    "no_negative_decisions": "{measure} is unknown: {group} has no negative decisions among the tested rows.",
    "vetoed": "The counts here would pass, but not together with the rows that are withheld from them. "
    "The data is only just too thin.",
    "not_established": "An obstacle: {comparison}. {why}"
    "<; {group} limits it, with {rows:,} row(s) counted><; the rest beside {beside} limits it, with {rows:,} row(s) "
    "counted>.",
    "undefined": "It is undefined on the tested rows (a zero divisor, or a power with no value)",
    "others_look_fair": "This model is {by:amount} over the limit on the tested rows. Others on its path are inside "
    "it, but the data is too thin to certify one",
    "looks_unfair": "The model looks unfair: the tested rows are {by:amount} over the limit, more than chance explains",
    "over_within_chance": "The tested rows are {by:amount} over the limit, within chance. The data is too thin to tell",
    "inside_but_unsure": "The tested rows are {by:amount} inside the limit, but the data is too thin to be sure",
    "more_failed": "{count} more part(s) of the test stood in its way.",
    "never_reached": "The test takes the models in a fixed order, and stopped at one before the model reported here. "
    "The data is only just too thin.",
    "no_windows": "A cut-off for each group was planned, but the smallest groups have too few safety rows to place one "
    "closely enough.",
    "windows_missed": "A cut-off for each group was planned, but that of {groups:join and } could not be placed: too many "
    "scores tie there, or it would pass max_shift.",
    "bound_above_zero": "The upper bound on g is {bound|infinite:.3g}, above 0: the data is too thin for this variant.",
    # What to do next
    "scarce_measures": "Some measures have too few candidate rows to say what would do: {measures:join, }. "
    "Collect more rows for those groups, merge them with others, or name only the groups to cover.",
    "merge_groups": "The {count} groups are too small to judge one by one, and leaving the small ones out would leave "
    "{share:.0%} of the people uncovered. Merge them into a few larger groups.",
    "measure_has": "{measure} has {rows}",
    "divisor_near_zero": "A divisor, or a power's base, is too near 0 for g to be bounded. Write the constraint as a "
    "difference.",
    "likely_to_pass": "By the candidate rows this test was likely to pass; somewhat more rows would give it room.",
    "rows_needed": "By the candidate rows, roughly {needed:,} <{table} >{unit} would do (there are {present:,})"
    "<, with the unlabelled ones in proportion{both_tables:if}>.",
    "too_few_to_foresee": "The candidate rows are too few to say how many rows would do.",
    "no_model_looks_fair": "By the candidate rows, more rows alone may not do: no useful model that was found looks "
    "fair on them.",
    "nothing_to_adjust_on": "The adjustment has no column to read, and moving everyone alike does not meet the "
    "constraints. Columns that tell the groups apart (adjust_on) may.",
    "larger_shift": "The limit on the adjustment stands in the way. A max_shift of {factor|None (no limit):g} would "
    "probably do<, but the model would then be of little use{is_of_little_use:if}>.",
    "looser_tolerance": "With as many rows as now, a tolerance of about {loosened:.2g} in place of {tolerance:g} might "
    "pass.",
    "lower_ratio": "With as many rows as now, a ratio of about {lowered:.2g} in place of {ratio:g} might pass.",
    "selection_rate_binds": "selection_rate holds the volume, and selecting more or fewer of everyone often narrows a gap. "
    "Try another rate, or costs in its place.",
    "reading_groups_helps": "If the model may lawfully read the groups, use_sensitive lets it close any gap at far less "
    "cost.",
    "looser_constraint": "With as many rows as now, the constraint with about {slack:.2g} added to its right-hand side "
    "might pass.",
    "helps_most": "What would help most: {remedy}",
    "unlabelled_rows_count": "Unlabelled rows, given as unlabeled (data.unlabeled), count for {measures:join and }."
    "< They do nothing for {others:join and }.>< Roughly {needed:,} of them would do, with no new label.>",
    "automatic_split": "candidate_ratio=auto would test {tested:.0%} of the <{table} >{unit} in place of {now:.0%}"
    "<, and as many as now might then do{is_enough:if}><; roughly {needed:,} would then do>.",
    "scarcest_group": "The smallest group, {group}, is {share:.1%} of the rows, so these estimates are rough. Merging "
    "small groups, or naming the groups to cover (constraint.groups), needs fewer rows.",
    "wide_range": "The range is about {times:,} times as wide as the values' spread, and the test must allow for a rare "
    "value at its far end. If the label's meaning allows a narrower range, that needs far fewer rows.",
    "fresh_rows_needed": "A new attempt that this result has shaped needs fresh rows, or it carries no guarantee.",
}


class Finding(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    code: str
    figures: dict[str, Any] = {}  # as JSON has them. A finding within a finding is a dict.
    written: str | None = None  # if it was stored as a sentence, that is shown in place of the wording

    @model_validator(mode="after")
    def _is_known(self) -> Self:
        if self.code not in WORDING:
            raise ValueError(f"{self.code!r} is not the code of any finding")
        return self

    def __str__(self) -> str:
        if self.written is not None:
            return self.written
        template = _OPTIONAL.sub(self._if_present, WORDING[self.code])
        return _FIELD.sub(self._filled, template)

    def without_cell(self) -> "Finding":
        """As it may be stored."""
        figures = {name: each for name, each in self.figures.items() if name != CELL}
        return self.model_copy(update={"figures": figures})

    def _if_present(self, part: re.Match[str]) -> str:
        for field in _FIELD.finditer(part[1]):
            value = self.figures.get(field["name"])
            if value is None or value is False or value == []:
                return ""
        return part[1]

    def _filled(self, field: re.Match[str]) -> str:
        if field["otherwise"] and self.figures.get(field["name"]) is None:
            return field["otherwise"]
        value, style = self.figures[field["name"]], field["style"] or ""
        if field["repr"]:
            return repr(value)
        if style.startswith("#"):
            return count(value, style.removeprefix("#"))
        if style.startswith("join"):
            return style.removeprefix("join").join(map(_text, value))
        if style in _STYLES:
            return _STYLES[style](value)
        return format(value, style) if style else _text(value)


def finding(code: str, **figures: Any) -> Finding:
    return Finding(code=code, figures={name: _plain(each) for name, each in figures.items()})


def first_few(cells: Sequence[Any]) -> list[Any]:
    """As a figure: those that a sentence quotes, and of the others only their number."""
    return [*cells[:_MOST_QUOTED], *[None] * (len(cells) - _MOST_QUOTED)]


def sentences(findings: Iterable[Finding]) -> list[str]:
    return list(map(str, findings))


def _plain(value: Any) -> Any:
    if isinstance(value, Finding):
        return value.model_dump(exclude_defaults=True)
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return value if isinstance(value, str | int | float | None) else str(value)


def _text(value: Any) -> str:
    return str(Finding(**value)) if isinstance(value, dict) else str(value)


_OPTIONAL = re.compile(r"<([^<>]*)>")
_FIELD = re.compile(r"\{(?P<name>\w+)(\|(?P<otherwise>[^:}]+))?(?P<repr>!r)?(:(?P<style>[^}]*))?\}")
_STYLES: dict[str, Callable[[Any], str]] = {
    "quote": quote,
    "list": listing,
    "list5": lambda values: listing(values, _MOST_QUOTED),
    "all": lambda values: listing(values, len(values)),
    "size": lambda values: str(len(values)),
    "columns": lambda names: "the columns as given" if names is None else ", ".join(names),
    "amount": lambda value: format(value, ",.0f" if value >= 100 else ".3g"),
    "if": lambda _: "",
}
