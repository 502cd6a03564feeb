"""Trees back to text that parses to the same tree."""

import re

from ..guarantee.expression import Constant, Expression, Measure, Operation
from ..guarantee.means import Group
from ..guarantee.sources import without_source

_PRECEDENCE = {"+": 1, "-": 1, "*": 2, "/": 2, "neg": 3, "^": 4}
_ATOM = 5


def group_text(group: Group) -> str:
    """As a constraint would spell it."""
    return ", ".join(
        _quoted(value) if at is None else f"{_quoted(at)}={_quoted(value)}"
        for at, value in without_source(group)
    )


def group_name(group: Group) -> str:
    """As a sentence would."""
    return group_text(group) or "all rows"


def constraint_text(expression: Expression) -> str:
    if isinstance(expression, Operation) and expression.operator == "-":
        return " <= ".join(map(infix, expression.operands))
    return f"{infix(expression)} <= 0"


def infix(expression: Expression) -> str:
    if isinstance(expression, Constant):
        return repr(expression.value).removesuffix(".0")
    if isinstance(expression, Measure):
        return f"{expression.name}({group_text(expression.group)})"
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
    return " ".join(
        [*map(postfix, expression.operands), expression.operator + (f":{count}" if count > 2 else "")]
    )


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
