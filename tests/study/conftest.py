import pytest

from fair_seldonian.data.sample import read_sample
from fair_seldonian.study.population import Population


@pytest.fixture(scope="module")
def loans(make_loans):
    return make_loans(20_000)


@pytest.fixture(scope="module")
def population(loans):
    return Population(read_sample(*loans))
