"""Imports run one way, and the package loads lightly."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

import stcv

SOURCE = Path(stcv.__file__).parent
HELPERS = {"batching", "extras", "longitudes", "progress", "report", "threads"}
LAYERS = [
    *("plotting", "frame", "rasters", "blocks", "folds", "diagnostics", "models"),
    *("datasets", "evaluation", "accessor"),
]


def imported_layers(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom):
            names = [f"{node.module}.{alias.name}" for alias in node.names]
            yield from (name.split(".")[1] for name in names if name.startswith("stcv."))


def test_every_part_has_a_place():
    parts = {path.relative_to(SOURCE).parts[0] for path in SOURCE.rglob("*.py")}
    assert {part.removesuffix(".py") for part in parts} == {"__init__", *HELPERS, *LAYERS}


@pytest.mark.parametrize("layer", LAYERS)
def test_a_layer_imports_only_those_before_it(layer):
    allowed = HELPERS | set(LAYERS[: LAYERS.index(layer) + 1])
    for path in [*SOURCE.glob(f"{layer}/**/*.py"), *SOURCE.glob(f"{layer}.py")]:
        assert set(imported_layers(path)) <= allowed, path


def test_importing_loads_no_package_beyond_geopandas():
    code = (
        "import sys, geopandas; before = set(sys.modules); import stcv\n"
        "print(*{m.split('.')[0] for m in set(sys.modules) - before})"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert set(loaded) - sys.stdlib_module_names - {"numpy"} == {"stcv"}
