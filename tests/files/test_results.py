import json
import shutil
from pathlib import Path

import pytest

from neurosep.errors import InputError
from neurosep.files.results.folders import commit_together, result_file, result_folder
from neurosep.files.results.reports import recipe
from tests.support import listing

NAMES = {"old": ["a", "b", "gone"], "new": ["a", "b"]}


def write(folder, version):
    with result_folder(folder, recipe("test", {}, {"version": version})) as result:
        if not result.is_up_to_date():
            result.claim(NAMES[version], overwrite=True)
            for name in NAMES[version]:
                result.staged(name).write_text(version)
            result.prepare({})
            commit_together([result])


def test_a_folder_is_sound_wherever_a_replacement_is_cut_off(monkeypatch):
    write(Path("out"), "old")
    moments = []

    def after_a_snapshot(change):
        def changed(*args, **options):
            moments.append(Path(shutil.copytree("out", f"moment_{len(moments)}")))
            return change(*args, **options)

        return changed

    with monkeypatch.context() as patch:
        for name in ("replace", "unlink"):
            patch.setattr(Path, name, after_a_snapshot(getattr(Path, name)))
        write(Path("out"), "new")
    assert len(moments) >= 6
    for folder in moments:
        if (folder / "report.json").exists():
            report = json.loads((folder / "report.json").read_text())
            contents = {(folder / name).read_text() for name in report["files"]}
            assert contents == {report["settings"]["version"]}
        write(folder, "new")
        assert sorted(path.name for path in folder.iterdir()) == ["a", "b", "report.json"]
        assert (folder / "a").read_text() == "new"


def test_a_failed_replacement_keeps_the_old_result():
    write(Path("out"), "old")
    before = listing(Path())
    with pytest.raises(KeyboardInterrupt), result_folder(Path("out"), recipe("x", {}, {})) as new:
        new.staged("a").write_text("half")
        raise KeyboardInterrupt
    assert listing(Path()) == before


def test_a_single_file_never_replaces_an_input():
    Path("in.csv").write_text("mine")
    with pytest.raises(InputError, match="would replace the input"):
        result_file(Path("in.csv"), True, [Path("in.csv").absolute()]).__enter__()
    assert Path("in.csv").read_text() == "mine"
