import shutil

import pytest

from ferrule.sandbox import CPython, Monty


@pytest.fixture
def monty():
    return Monty()


@pytest.fixture
def cpython():
    if shutil.which("bwrap") is None:
        pytest.skip("bubblewrap is not installed")
    return CPython()


@pytest.fixture(params=["monty", "cpython"])
def sandbox(request):
    return request.getfixturevalue(request.param)
