"""One-sided bounds on a mean, one to a file. A new one is registered here, and nowhere else."""

from enum import StrEnum

from ...errors import InputError
from .bernstein import EmpiricalBernstein
from .betting import Betting
from .bound import Bound
from .exact import ClopperPearson
from .hedged import Hedged
from .hoeffding import Hoeffding
from .student import Student
from .supplied import Supplied

_BUILT_IN = {
    each.name: each
    for each in (Hoeffding(), EmpiricalBernstein(), Betting(), Student(), ClopperPearson(), Hedged())
}


class Inequality(StrEnum):
    """The built-in inequalities' names."""

    HOEFFDING = Hoeffding.name
    EMPIRICAL_BERNSTEIN = EmpiricalBernstein.name
    BETTING = Betting.name
    T_TEST = Student.name
    EXACT = ClopperPearson.name
    HEDGED = Hedged.name
    HOEFFDING_INEQUALITY = Hoeffding.name  # the published framework's spelling

    @classmethod
    def named(cls, name: object) -> "Inequality":
        member = cls.__members__.get(name.upper()) if isinstance(name, str) else None
        if member is None:
            raise InputError(
                f"Unknown inequality {name!r}. Choose from: {', '.join(cls)}. Your own "
                f"is an object, or in a config {{_target_: mine.Bound}}."
            )
        return member


def bound_for(inequality: object) -> Bound:
    """From a name, or from a user's object with `upper(values, delta)`."""
    if isinstance(inequality, str):
        return _BUILT_IN[Inequality.named(inequality)]
    # By exact type: a user's subclass of one of ours is still the user's.
    if isinstance(inequality, Bound) and type(inequality) in (Supplied, *map(type, _BUILT_IN.values())):
        return inequality
    return Supplied(inequality)
