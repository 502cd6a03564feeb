"""The algorithms, each a `selection.variant.Variant`. A new one is registered here, and nowhere else."""

from ..errors import InputError
from ..guarantee.rules import TreeRule
from ..selection.variant import Variant
from .published import Affine, Published
from .tight import Tight

_ALL: tuple[Variant, ...] = (
    Published("base", TreeRule()),
    Published("mod", TreeRule(), predicts_from_both_counts=True),
    Published("const", TreeRule(constants_are_free=True)),
    Published("bound", TreeRule(repeats_share_an_interval=True)),
    Published(
        "opt",
        TreeRule(constants_are_free=True, repeats_share_an_interval=True),
        predicts_from_both_counts=True,
    ),
    Affine(),
    Tight(),
)
VARIANTS = {each.name: each for each in _ALL}


def variant_named(name: object) -> Variant:
    if not isinstance(name, str) or name not in VARIANTS:
        raise InputError(f"Unknown variant {name!r}. Choose from: {', '.join(VARIANTS)}.")
    return VARIANTS[name]
