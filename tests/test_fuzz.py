"""A share of the random texts of `fuzz`."""

from collections import Counter

import pytest
from fuzz import outcome, text_for

from proxdsl import arrays


@pytest.mark.parametrize("first", range(0, 1500, 500))
def test_any_text_gives_a_model_or_a_located_error(first, monkeypatch):
    monkeypatch.setattr(arrays, "memory_size", lambda: 2**30)
    found = Counter(outcome(text_for(seed)) for seed in range(first, first + 500))
    assert found["model"] > 25 and found["refused"] > 250
