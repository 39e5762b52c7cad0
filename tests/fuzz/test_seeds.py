import random

import pytest

from tests.fuzz.targets import TARGETS


@pytest.mark.parametrize("name", TARGETS)
def test_a_target_holds_for_its_seeds(name, tmp_path, monkeypatch):
    """So that the targets keep up with the code, without atheris."""
    monkeypatch.chdir(tmp_path)
    for seed in TARGETS[name].seeds:
        TARGETS[name].check(*seed, random.Random(0))
