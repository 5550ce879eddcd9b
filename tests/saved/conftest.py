import pytest

from tests.saved.recipe import make_results


@pytest.fixture(scope="session")
def results():
    return make_results()
