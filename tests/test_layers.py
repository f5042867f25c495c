import ast
import re
from collections import Counter

import pytest

from tests.support import ROOT

LAYERS = [
    *("cli", "jobs", "lab", "live", "pipelines", "files", "offline", "study", "separators"),
    *("attention", "spatial", "decoders", "features", "decoding", "nmf", "clustering", "scoring"),
    "dsp",
]
OUTSIDE_WORLD = {"click", "os", "pathlib", "soundfile", "tqdm"}


def imports(layer):
    package = ROOT / "neurosep"
    for path in [*package.glob(f"{layer}.py"), *package.glob(f"{layer}/**/*.py")]:
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom):
                yield from (f"{node.module}.{alias.name}".split(".") for alias in node.names)
            elif isinstance(node, ast.Import):
                yield from (alias.name.split(".") for alias in node.names)


@pytest.mark.parametrize("layer", LAYERS[1:])
def test_imports_point_down(layer):
    ours = {parts[1] for parts in imports(layer) if parts[0] == "neurosep" and parts[1:]}
    assert ours
    assert not ours & set(LAYERS[: LAYERS.index(layer)])


@pytest.mark.parametrize("layer", LAYERS[LAYERS.index("offline") :])
def test_the_core_knows_nothing_of_files_or_terminals(layer):
    own_files = {"pathlib"} if layer == "separators" else set()  # one may take a file as its input
    assert not {parts[0] for parts in imports(layer)} & OUTSIDE_WORLD - own_files


TREES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): ast.parse(
        path.read_text(encoding="utf-8")
    )
    for path in (ROOT / "neurosep").rglob("*.py")
}


def at_run_time(node):
    """Every node but those that only a type checker reads."""
    yield node
    if not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
        for child in ast.iter_child_nodes(node):
            yield from at_run_time(child)


def test_no_two_modules_import_each_other():
    pairs = {
        (module, whole if (whole := f"{node.module}.{alias.name}") in TREES else node.module)
        for module, tree in TREES.items()
        for node in at_run_time(tree)
        if isinstance(node, ast.ImportFrom)
        for alias in node.names
    }
    assert len(pairs) > 1000
    assert not {pair for pair in pairs if pair[::-1] in pairs}


def test_no_class_name_is_used_twice():
    nodes = (node for tree in TREES.values() for node in ast.walk(tree))
    names = Counter(node.name.lstrip("_") for node in nodes if isinstance(node, ast.ClassDef))
    assert len(names) > 100 and not [name for name, count in names.items() if count > 1]


def test_no_message_that_python_can_get_spells_a_flag():
    of_commands = ("neurosep.cli", "neurosep.jobs", "neurosep.files", "neurosep.study")
    for module, tree in TREES.items():
        if not module.startswith(of_commands):
            docstrings = {node.value for node in ast.walk(tree) if isinstance(node, ast.Expr)}
            for node in set(ast.walk(tree)) - docstrings:
                if isinstance(node, ast.Constant):
                    assert not re.search(r"(^| )--(?!no-$)[a-z]", str(node.value)), module
