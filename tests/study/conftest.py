import pytest

from fair_seldonian.options import Options
from fair_seldonian.study.population import ClassificationPopulation


@pytest.fixture(scope="module")
def loans(make_loans):
    return make_loans(20_000)


@pytest.fixture(scope="module")
def population(loans):
    return ClassificationPopulation(Options().read(*loans))
