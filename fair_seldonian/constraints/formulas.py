"""Postfix and infix text to one kind of tree, and back to text that parses to the same tree."""

import inspect
import math
import re
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cache, lru_cache, partial
from typing import Any, cast

from lark import Lark, Token, Tree, UnexpectedInput

from ..errors import InputError
from ..guarantee.expression import (
    Constant,
    Estimand,
    Expression,
    Operation,
    apply,
    is_constant,
    with_estimands,
    worst_of,
)
from ..guarantee.groups import without_source
from ..guarantee.means import Group
from ..guarantee.measures import MEASURES, Catalogue, OwnMeasure, split_name
from .own_measures import own_measures

MAX_LENGTH = 20_000
MAX_DEPTH = 100

_QUOTED = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""
_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d{1,4})?"
_WORD = r"(?!(?:abs|neg|min|max)\b)\b[A-Za-z][A-Za-z0-9_]*\b"
_CLASS, _GROUP = rf"""\[((?:{_QUOTED}|[^\[\]"'])+)\]""", rf"""\(((?:{_QUOTED}|[^()"'])*)\)"""
_MEASURE = rf"({_WORD})(?:\s*{_CLASS})?(?:\s*{_GROUP})?"
_NAME = rf"""{_QUOTED}|[^,="']+"""
_POSTFIX_TOKEN = rf"{_MEASURE}|-?{_NUMBER}|(?:min|max)(?::\d{{1,5}})?|abs|neg|[-+*/^]"

_GRAMMAR = rf"""
?start: sum | sum "<=" sum -> at_most | sum ">=" sum -> at_least
?sum: product | sum (PLUS | MINUS) product -> binary
?product: signed | product TIMES signed -> binary
?signed: power | MINUS signed -> negative
?power: atom | atom CARET signed -> binary
?atom: NUMBER | MEASURE | "(" sum ")" -> bracketed | FUNCTION "(" sum ("," sum)* ")" -> call
PLUS: "+"
MINUS: "-"
TIMES: "*" | "/"
CARET: "^"
FUNCTION: "abs" | "min" | "max"
NUMBER: /{_NUMBER}/
MEASURE: /{_MEASURE}/
%ignore /\s+/
"""


@dataclass(frozen=True)
class ParsedConstraint:
    """One or more constraints from text. `str()` gives infix, and `.postfix` the postfix of g."""

    parts: tuple[Expression, ...]

    def __str__(self) -> str:
        return "; ".join(map(constraint_text, self.parts))

    def __repr__(self) -> str:
        return f"parse_constraint({str(self)!r})"

    @property
    def postfix(self) -> str:
        """The postfix of g, which is at most 0 where the constraint holds."""
        return postfix(worst_of(list(self.parts)))


def parse_constraint(text: str, *, measures: Any = None) -> ParsedConstraint:
    """Read a constraint from text. The estimators and `audit` also take the text itself.

    Parameters
    ----------
    text : str
        Infix with `<=` or `>=`, or postfix, where "<= 0" is implied. `;` joins several constraints. It may have
        numbers, `+ - * / ^`, `abs`, `min`, `max`, and measures of a group: `PR(Female)`, `PR(sex=Female, race=Black)`,
        or `PR` for everyone. `PR[high](Female)` is that of one class among several.
    measures : list of Measure, optional
        Your own, which it may then name too.

    Returns
    -------
    ParsedConstraint
        `str()` gives its infix, and `.postfix` the postfix of g, which is at most 0 where it holds.

    Raises
    ------
    InputError
        If the text cannot be read. The message points at the place.

    Notes
    -----
    The measures are:

    {measures}

    Examples
    --------
    >>> constraint = fs.parse_constraint("abs(PR(Female) - PR(Male)) <= 0.05")
    >>> constraint.postfix
    'PR(Female) PR(Male) - abs 0.05 -'
    >>> print(fs.parse_constraint(constraint.postfix))
    abs(PR(Female) - PR(Male)) <= 0.05
    """
    return parsed(text, own_measures(measures))


def parsed(text: str, own: tuple[OwnMeasure, ...]) -> ParsedConstraint:
    if not isinstance(text, str):
        raise InputError(f"A constraint must be text, not {type(text).__name__}.")
    if len(text) > MAX_LENGTH:
        raise InputError(f"The constraint has {len(text):,} characters; the limit is {MAX_LENGTH:,}.")
    parts = [part.strip() for part in re.findall(rf"(?:{_QUOTED}|[^;])+", text) if part.strip()]
    if not parts:
        raise InputError("The constraint is empty.")
    return ParsedConstraint(
        tuple(with_estimands(_parse_one(part), partial(_known, part, own)) for part in parts)
    )


def _known(text: str, own: tuple[OwnMeasure, ...], leaf: Estimand) -> Estimand:
    """With its name as it is declared, and any definition of the user's."""
    word, positive = split_name(leaf.name)
    if word.upper() in MEASURES:
        return replace(leaf, name=word.upper() + leaf.name[len(word) :])
    found = tuple(each for each in own if each.name.upper() == word.upper())
    if not found:
        raise _error(text, text.find(word), f"{word!r} is no measure. {_VOCABULARY}")
    if positive is not None:
        raise _error(text, text.find(word), f"{word} is your own measure, so it takes no class.")
    return replace(leaf, name=found[0].name, catalogue=Catalogue(own=found))


parse_constraint.__doc__ = inspect.cleandoc(parse_constraint.__doc__ or "").replace(
    "{measures}", "\n".join(f"- {each.name}, the {each.title}: {each.meaning}" for each in MEASURES.values())
)


@lru_cache(maxsize=256)
def _parse_one(text: str) -> Expression:
    tokens = list(re.finditer(rf"({_POSTFIX_TOKEN})(?=\s|$)|\S+", text))
    # Only postfix ends in an operator.
    is_postfix = re.fullmatch(r"(min|max)(:\d+)?|abs|neg|[-+*/^]", tokens[-1][0]) and not re.search(
        "<=|>=", re.sub(_MEASURE, "", text)
    )
    expression = _from_postfix(text, tokens) if is_postfix else _from_infix(text)
    if is_constant(expression):
        raise InputError(f"The constraint {text!r} names no measure, such as PR(group) or TPR(group).")
    return expression


def _error(text: str, position: int, problem: str) -> InputError:
    start = max(0, position - 60)
    shown = re.sub(r"\s", " ", text[start : position + 40])
    return InputError(f"Cannot read the constraint: {problem}\n  {shown}\n  {' ' * (position - start)}^")


_VOCABULARY = (
    f"The measures are {', '.join(MEASURES)}; give your own as measures; compare with <= or >=; "
    "put a group that holds brackets, commas or quotes in double quotes."
)
_TOO_DEEP = f"The constraint is nested more than {MAX_DEPTH} operations deep, which is the limit."


def _from_postfix(text: str, tokens: list[re.Match[str]]) -> Expression:
    stack: list[tuple[Expression, int]] = []
    for token in tokens:
        word, position = token[0], token.start()
        if token[1] is None:
            raise _error(text, position, f"{word!r} is not postfix. {_VOCABULARY}")
        if re.fullmatch(rf"{_MEASURE}|-?{_NUMBER}", word):
            stack.append((_leaf(text, word, position), 0))
            continue
        operator, _, stated = word.partition(":")
        count = 1 if operator in ("abs", "neg") else max(2, int(stated or 2))
        if len(stack) < count:
            raise _error(
                text, position, f"{word!r} needs {count} operand(s) before it, and has {len(stack)}."
            )
        operands, depths = zip(*stack[-count:], strict=True)
        if max(depths) >= MAX_DEPTH:
            raise InputError(_TOO_DEEP)
        stack[-count:] = [(Operation(operator, operands), max(depths) + 1)]
    if len(stack) != 1:
        raise _error(text, len(text), f"{len(stack)} values are left over; an operator is missing.")
    return stack[0][0]


@cache
def _infix_parser() -> Lark:
    return Lark(_GRAMMAR, parser="lalr")


def _from_infix(text: str) -> Expression:
    try:
        tree = _infix_parser().parse(text)
    except UnexpectedInput as error:
        at_end = getattr(getattr(error, "token", None), "type", "") == "$END"
        if at_end or error.pos_in_stream is None:
            raise _error(text, len(text), "it ends too early.") from None
        raise _error(text, error.pos_in_stream, f"this was not expected here. {_VOCABULARY}") from None
    return _build(text, tree, 0)


def _build(text: str, node: Tree | Token, depth: int) -> Expression:
    if isinstance(node, Token):
        return _leaf(text, str(node), node.start_pos or 0)
    if depth >= MAX_DEPTH:
        raise InputError(_TOO_DEEP)
    symbol = {"binary": 1, "negative": 0, "call": 0}.get(node.data)
    children = [child for index, child in enumerate(node.children) if index != symbol]
    operands = [_build(text, child, depth + 1) for child in children]
    if node.data == "bracketed":
        return operands[0]
    if symbol is None:
        return apply("-", *(operands if node.data == "at_most" else operands[::-1]))
    if node.data == "negative":
        if isinstance(children[0], Token) and isinstance(operands[0], Constant):
            return Constant(-operands[0].value)
        return apply("neg", operands[0])
    operator = node.children[symbol]
    assert isinstance(operator, Token)
    if node.data == "call" and (len(operands) == 1) != (operator == "abs"):
        raise _error(text, operator.start_pos or 0, "abs takes one argument; min and max take two or more.")
    return apply(str(operator), *operands)


def _leaf(text: str, word: str, position: int) -> Expression:
    if not word[0].isalpha():
        number = float(word)
        if not math.isfinite(number):
            raise _error(text, position, "this number is too large.")
        if Decimal(repr(number)) != Decimal(word) and not 1e-300 < abs(number) < 2**53:
            raise _error(text, position, "floating point cannot hold this number.")
        return Constant(number)
    match = cast(re.Match[str], re.fullmatch(_MEASURE, word))
    name = match[1] if match[2] is None else f"{match[1]}[{_unquoted(match[2])}]"
    return Estimand(name, _group(text, match[3] or "", position + match.start(3)))


def _group(text: str, inside: str, position: int) -> Group:
    if not inside.strip():
        return ()
    condition = re.compile(rf"\s*(?:({_NAME})\s*=\s*)?({_NAME})\s*(,|$)")
    conditions, at, more = [], 0, True
    while more:
        match = condition.match(inside, at)
        if match is None or not match[2].strip():
            raise _error(text, position + at, f"a group is a value, or column=value. {_VOCABULARY}")
        conditions.append((match[1] and _unquoted(match[1]), _unquoted(match[2])))
        at, more = match.end(), bool(match[3])
    return tuple(conditions)


def _unquoted(name: str) -> str:
    name = name.strip()
    return re.sub(r"\\(.)", r"\1", name[1:-1]) if name[:1] in ("'", '"') else name


_PRECEDENCE = {"+": 1, "-": 1, "*": 2, "/": 2, "neg": 3, "^": 4}
_ATOM = 5


@lru_cache(maxsize=4096)  # each of many groups is in many comparisons
def group_text(group: Group) -> str:
    """As a constraint would spell it."""
    return ", ".join(
        _quoted(value) if at is None else f"{_quoted(at)}={_quoted(value)}"
        for at, value in without_source(group)
    )


def group_name(group: Group) -> str:
    """Certificates hold these names, so they are fixed."""
    return group_text(group) or "all rows"


def constraint_text(expression: Expression) -> str:
    if isinstance(expression, Operation) and expression.operator == "-":
        return " <= ".join(map(infix, expression.operands))
    return f"{infix(expression)} <= 0"


def infix(expression: Expression) -> str:
    if isinstance(expression, Constant):
        return repr(expression.value).removesuffix(".0")
    if isinstance(expression, Estimand):
        name, positive = split_name(expression.name)
        of_class = "" if positive is None else f"[{_quoted(positive)}]"
        return f"{name}{of_class}({group_text(expression.group)})"
    operator, operands = expression.operator, expression.operands
    if operator not in _PRECEDENCE:
        return f"{operator}({', '.join(map(infix, operands))})"
    own = _PRECEDENCE[operator]
    if operator == "neg":
        # "-1" would read back as a constant.
        return "-" + _wrapped(operands[0], _ATOM + 1 if isinstance(operands[0], Constant) else own + 1)
    left, right = (own + 1, own) if operator == "^" else (own, own + 1)
    return f"{_wrapped(operands[0], left)} {operator} {_wrapped(operands[1], right)}"


def postfix(expression: Expression) -> str:
    if not isinstance(expression, Operation):
        return infix(expression)
    count = len(expression.operands)
    operator = f"{expression.operator}:{count}" if count > 2 else expression.operator
    return " ".join([*map(postfix, expression.operands), operator])


def _wrapped(expression: Expression, needed: int) -> str:
    text = infix(expression)
    if isinstance(expression, Operation):
        precedence = _PRECEDENCE.get(expression.operator, _ATOM)
    else:
        precedence = _PRECEDENCE["neg"] if text.startswith("-") else _ATOM
    return text if precedence >= needed else f"({text})"


def _quoted(name: str) -> str:
    if re.fullmatch(r"[\w.+-]+( [\w.+-]+)*", name):
        return name
    return '"' + name.replace("\\", "\\\\").replace('"', '\\"') + '"'
