"""Each package imports only from those before it, and only by statements that this test sees."""

import ast
import re
from pathlib import Path

import pytest

import fastirt

ROOT = Path(fastirt.__file__).parent
LAYERS = [
    "option_names",
    "errors",
    "version",
    "utils",
    "options",
    "kernels",
    "table",
    "data",
    "items",
    "readers",
    "scoring",
    "model",
    "validation",
    "sampling",
    "store",
    "analysis",
    "report",
    "jobs",
    "examples",
    "results",
    "batch",
    "plots",
    "api",
    "__init__",
    "cli",
    "__main__",
]
SOURCES = sorted(path for path in ROOT.rglob("*") if path.suffix in (".py", ".pyi", ".pyx", ".pxd"))
DYNAMIC_IMPORT = re.compile(r"\b(import_module|__import__|resolve_name)\b")


def get_layer(path):
    return path.relative_to(ROOT).parts[0].split(".")[0]


def find_imported_names(source, is_cython=False):
    """Yield the dotted name of everything that `source` imports, inside functions too."""
    if is_cython:
        yield from re.findall(r"^\s*(?:from|c?import) ([\w.]+)", source, re.MULTILINE)
        return
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            # Only the top-level stub has relative imports, which lazy_loader requires.
            package = ".".join(filter(None, ["fastirt" if node.level else "", node.module]))
            yield from (f"{package}.{alias.name}" for alias in node.names)


def find_upward_imports(layer, source, is_cython=False):
    upward_imports = []
    for name in find_imported_names(source, is_cython):
        package, _, rest = name.partition(".")
        imported_layer = rest.partition(".")[0]
        if imported_layer not in LAYERS:
            imported_layer = "__init__"
        if package == "fastirt" and LAYERS.index(imported_layer) > LAYERS.index(layer):
            upward_imports.append(name)
    return upward_imports


def test_every_package_has_a_layer():
    assert set(map(get_layer, SOURCES)) == set(LAYERS)


@pytest.mark.parametrize("layer", LAYERS)
def test_no_module_imports_from_a_later_layer(layer):
    assert not [
        f"{path.relative_to(ROOT)} imports {name}"
        for path in SOURCES
        if get_layer(path) == layer
        for name in find_upward_imports(
            layer, path.read_text(encoding="utf-8"), is_cython=path.suffix in (".pyx", ".pxd")
        )
    ]


@pytest.mark.parametrize(
    "source",
    ["import fastirt", "from fastirt import fit", "def f():\n    from fastirt.store import reader"],
)
def test_an_upward_import_is_detected(source):
    assert find_upward_imports("model", source)


def test_no_module_is_imported_by_string():
    assert not [
        path.relative_to(ROOT)
        for path in SOURCES
        if DYNAMIC_IMPORT.search(path.read_text(encoding="utf-8"))
    ]


def test_only_the_top_level_stub_has_relative_imports():
    relative_import = re.compile(r"^\s*from \.", re.MULTILINE)
    paths = [path for path in SOURCES if relative_import.search(path.read_text(encoding="utf-8"))]
    assert paths == [ROOT / "__init__.pyi"]
