"""A batch's summary, as `batch` replaces it and `report` finds it."""

from pathlib import Path

import pytest

from neurosep import limits
from neurosep.errors import InputError
from neurosep.files.results.studies import find_files
from neurosep.files.results.summaries import write_summary


def test_a_summary_is_measured_before_it_is_read(monkeypatch):
    Path("summary.csv").write_text("id,status,p_value\n" + "a,done,0.5\n" * 2000)
    monkeypatch.setitem(limits.LIMITS, "MB in a table", 0.01)
    with pytest.raises(InputError, match=r"summary\.csv: .* is past the limit"):
        find_files([Path()])


def test_a_summary_with_no_record_of_its_writing_is_replaced_only_if_asked():
    path, text = Path("summary.csv"), "id,status,error,p_value\na,sounds odd,,0.5\n"
    path.write_text(text)
    with pytest.raises(InputError, match="Move it"):
        write_summary(path, [], ["id", "status", "error", "p_value"], overwrite=False)
    assert path.read_text() == text
    write_summary(path, [], ["id", "status", "error", "p_value"], overwrite=True)
    assert "odd" not in path.read_text()
