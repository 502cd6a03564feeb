"""Constraints, groups and cuts as JSON."""

from typing import Any

from ..guarantee.cuts import Cut
from ..guarantee.expression import Constant, Expression, Measure, Operation
from ..guarantee.means import Group


def write_tree(tree: Expression) -> Any:
    if isinstance(tree, Constant):
        return tree.value
    if isinstance(tree, Measure):
        return {
            "measure": tree.name,
            "group": dict(tree.group),
            **({"scale": list(tree.scale)} if tree.scale else {}),
        }
    return [tree.operator, *map(write_tree, tree.operands)]


def read_tree(stored: Any) -> Expression:
    if isinstance(stored, dict):
        return Measure(
            stored["measure"], read_group(stored["group"]), tuple(map(float, stored.get("scale", ())))
        )
    if isinstance(stored, list):
        return Operation(stored[0], tuple(map(read_tree, stored[1:])))
    return Constant(float(stored))


def read_group(stored: dict[str, str]) -> Group:
    return tuple(sorted(stored.items()))


def write_cut(cut: Cut) -> dict[str, Any]:
    return {
        "columns": list(cut.family),
        "min_share": cut.min_share,
        "left_out": list(map(dict, cut.left_out)),
    }


def read_cut(stored: dict[str, Any]) -> Cut:
    return Cut(tuple(stored["columns"]), stored["min_share"], tuple(map(read_group, stored["left_out"])))
