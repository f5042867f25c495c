"""Tables of trials and jobs."""

from pathlib import Path

import click
import pandas as pd
import pytest

from neurosep.cli.manifest import row_flags
from neurosep.errors import InputError
from neurosep.files.tables.manifests import read_manifest


def cells_of(text):
    Path("t.csv").write_text(text)
    known = ["id", "eeg", "onset", "eeg_rate", "channels"]
    return [entry.cells for entry in read_manifest(Path("t.csv"), ["eeg"], known)]


def test_a_row_of_units_is_no_trial():
    assert cells_of("eeg,onset\n,s\na.edf,2\n") == [{"eeg": "a.edf", "onset": "2"}]


def test_a_first_trial_with_a_name_like_a_unit_is_kept():
    assert [cells["eeg"] for cells in cells_of("eeg\n(old) a.edf\nb.edf\n")] == [
        "(old) a.edf",
        "b.edf",
    ]


def test_decimal_commas_settle_what_a_point_means():
    first, second = cells_of("id;eeg;onset;eeg_rate\n1.001;a;2,5;1.024\n1.002;b;1,250;1.024\n")
    assert (first["id"], float(first["eeg_rate"]), float(second["onset"])) == ("1.001", 1024, 1.25)


def test_a_list_of_channels_is_no_decimal_comma():
    assert cells_of('eeg,onset,channels\na,1.125,"3,4"\n')[0]["onset"] == "1.125"


def test_a_count_that_may_be_one_or_a_thousand_is_refused():
    option = click.Option(["--iterations"], type=click.IntRange(1))
    with pytest.raises(InputError, match="ambiguous"):
        row_flags({"iterations": "1.000"}, [option], Path())


def test_parquet_gives_its_index_and_its_types_as_flags_take_them():
    frame = pd.DataFrame({"id": ["007"], "eeg": "a", "onset": pd.to_timedelta([1500], "ms")})
    frame.set_index("id").to_parquet("t.parquet")
    (entry,) = read_manifest(Path("t.parquet"), ["eeg"], ["id", "eeg", "onset"])
    assert entry.cells == {"id": "007", "eeg": "a", "onset": "1.5"}
    with pytest.raises(InputError, match="no header that names the column mix"):
        read_manifest(Path("t.parquet"), ["mix"], [])
