"""Screening must not cost a real group, whatever kind of column sets it apart."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.clustering.groups import separated_groups
from tests.support import succeeds


@pytest.mark.slow
@settings(max_examples=60)
@given(st.integers(0, 2**32))
def test_the_default_is_no_worse_than_taking_every_value_as_it_is(seed):
    table = separated_groups(seed)
    table.to_csv("t.csv", index=False)
    flags = ["--labels", "label", "--columns", "*", "-k", table["label"].nunique(), "--overwrite"]
    default, plain = (succeeds("cluster", "t.csv", *flags, x) for x in ("--screen", "--no-screen"))
    assert default["rows_used"] == len(table)
    assert default["ari"] >= plain["ari"] - 0.05
