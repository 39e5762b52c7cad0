import importlib.util

import pytest

from tests.train.shop import EVERY_SHAPE, WRITES, verified

_NEEDS = {"test_lessons.py": "transformers", "test_stages.py": "trl", "toolformer/test_models.py": "trl"}
collect_ignore = [name for name, library in _NEEDS.items() if not importlib.util.find_spec(library)]


@pytest.fixture(autouse=True)
def _no_writes_yet():
    WRITES.clear()


@pytest.fixture
def data():
    return verified(*EVERY_SHAPE)
