"""Quotes free text for Hydra's override grammar, so that users need only the shell's quotes."""

import re

from hydra.core.override_parser.types import Quote, QuotedString

from fair_seldonian.errors import InputError

_TEXT = {
    "certificate",
    "constraint.expression",
    "data.encoding",
    "data.label",
    "data.path",
    "data.prediction",
    "data.score",
    "data.sheet",
    "data.unlabeled",
    "executor.address",
    "home",
    "hydra.run.dir",
    "hydra.sweep.dir",
    "hydra.sweep.subdir",
    "model",
    "out",
    "run",
}
# Commas belong to these values even in a sweep.
_TEXT_WITH_COMMAS = {"data.decimal", "data.separator", "schedule.cron"}
# Values from the data, where 1 and true keep their types.
_DATA_VALUES = {"data.positive", "constraint.reference", "constraint.groups", "positive_class"}
_COLUMNS_OR_FALSE = {"data.cluster", "data.count"}
_COLLECTIONS = {
    "constraint.groups",
    "constraint.reference",
    "data.columns",
    "data.drop",
    "data.sensitive",
    "data.unknown_groups",
    "runs",
}

_QUOTED = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\"""")
_PLAIN_SCALAR = re.compile(r"true|false|-?(0|[1-9][0-9]*)(\.[0-9]*[1-9])?")


def quote_override(argument: str, *, sweeping: bool) -> str:
    written_key, equals, value = argument.partition("=")
    if not equals:
        if argument.startswith("~"):
            return argument
        raise InputError(
            f"Expected key=value, got {argument!r}. Put shell quotes around a value with spaces."
        )
    key = written_key.lstrip("+~")
    if key.startswith(("estimator.", "algorithm.inequality.", "algorithm.selector.")) and key == written_key:
        return f"++{argument}"  # every parameter of the class is open, not only those in the preset
    if key in _TEXT_WITH_COMMAS:
        return f"{written_key}={_quote_value(key, value)}"
    if key in _TEXT | _DATA_VALUES | _COLUMNS_OR_FALSE | _COLLECTIONS:
        choices = _split_at_commas(value) if sweeping else [value]
        return f"{written_key}={','.join(_quote_value(key, choice) for choice in choices)}"
    return argument


def _quote_value(key: str, text: str) -> str:
    if text == "null" or _QUOTED.fullmatch(text) or (key in _DATA_VALUES and _PLAIN_SCALAR.fullmatch(text)):
        return text
    if key in _COLUMNS_OR_FALSE and text in ("false", "False"):
        return text
    if key in _COLLECTIONS and text[:1] + text[-1:] in ("[]", "{}"):
        items = [item.strip() for item in _split_at_commas(text[1:-1]) if item.strip()]
        if text[0] == "[":
            return f"[{','.join(_quote_value(key, item) for item in items)}]"
        pairs = [item.partition(":") for item in items]
        if len({name.strip() for name, _, _ in pairs}) < len(pairs):
            raise InputError(f"{key}: the group {text} names a column twice.")
        return f"{{{','.join(f'{name}:{_quote_value(key, value.strip())}' for name, _, value in pairs)}}}"
    return quoted(text)


def quoted(text: str) -> str:
    return QuotedString(text, Quote.single).with_quotes()


def _split_at_commas(text: str) -> list[str]:
    """Split at the commas that are outside brackets and quotes."""
    parts, start, depth, position = [], 0, 0, 0
    while position < len(text):
        character = text[position]
        # A quote in the middle of a word, as in O'Brien, opens nothing.
        in_quotes = None if text[position - 1 : position].isalnum() else _QUOTED.match(text, position)
        if in_quotes:
            position = in_quotes.end()
            continue
        if character in "([{":
            depth += 1
        elif character in ")]}":
            depth = max(0, depth - 1)
        elif character == "," and depth == 0:
            parts.append(text[start:position])
            start = position + 1
        position += 1
    return [*parts, text[start:]]
