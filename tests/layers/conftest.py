import pytest


@pytest.fixture(autouse=True)
def _untraced(eagerly):
    pass
