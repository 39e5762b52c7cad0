import pytest

from tests.console.support import serving


@pytest.fixture
def console():
    with serving() as console:
        yield console


@pytest.fixture
def bo(console):
    """Signed in. Runs are for ana, so he is a second person."""
    return console.visitor("bo")
