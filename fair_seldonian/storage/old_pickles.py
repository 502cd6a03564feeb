"""A classifier that the first release pickled names two modules that have since moved."""

import sys

from ..data import encoder
from ..models import model


def register_module_names() -> None:
    sys.modules.update({"fair_seldonian.model": model, "fair_seldonian.data.encoding": encoder})
