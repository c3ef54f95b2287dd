from contextlib import closing

import pytest

from tests.actions.roll.pool import Pool
from tests.lab import Lab, Scope


@pytest.fixture(scope="session")
def scheduled_lab(lab_programs):
    """A cluster with the real scheduler, for one test at a time: a roll stops when any node goes down."""
    with Lab(scheduler=True, grace=120) as lab:
        yield lab


@pytest.fixture
def pool(scheduled_lab, tmp_path):
    with closing(Scope(scheduled_lab)) as scope, closing(Pool(scope, tmp_path)) as pool:
        yield pool
