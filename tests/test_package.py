"""The package as a whole: its layers, its entry points and its wheel."""

import ast
import dataclasses
import graphlib
import inspect
import os
import re
import runpy
import shutil
import subprocess
import sys
import tomllib

import pytest
from support import ROOT, executable, save_spectrum, typical_spectrum

from dracula import __version__
from dracula.project.commands import COMMANDS

LAYERS = [
    *("cli", "project", "report", "plots", "analysis", "model", "identify", "predict", "search", "cluster", "embed"),
    *("nn", "prepare", "presets", "measure", "io", "data", "core"),
]


def imports():
    """Each module of the package, and those of ours that it imports."""
    modules = {
        ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
        for path in [*(ROOT / "dracula").glob("*/**/*.py"), ROOT / "dracula" / "model.py"]
    }
    graph = {}
    for module, path in modules.items():
        nodes = [
            node for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))) if isinstance(node, ast.ImportFrom)
        ]
        graph[module] = {
            name for node in nodes for name in (node.module, *(f"{node.module}.{a.name}" for a in node.names))
        } & modules.keys() - {module}
    return graph


def test_imports_point_down_the_layers_with_no_cycle_between_files():
    graph = imports()
    for module, others in graph.items():
        for other in others:
            assert LAYERS.index(other.split(".")[1]) >= LAYERS.index(module.split(".")[1]), f"{module} imports {other}"
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) == len(graph)


@pytest.mark.parametrize(
    ("module", "unwanted"),
    [
        ("dracula.cli", "numpy pydantic rich"),
        ("dracula.project.project", "jax sklearn scipy matplotlib"),
    ],
)
def test_heavy_libraries_wait_until_they_are_needed(module, unwanted):
    code = f"import sys, {module}; print(*set({unwanted.split()}) & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""


def test_every_command_is_installed_and_documented():
    assert tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["scripts"].keys() == COMMANDS.keys()
    manual = (ROOT / "docs" / "commands.md").read_text(encoding="utf-8")
    for name in COMMANDS:
        usage = subprocess.check_output([executable(name), "--help"], text=True)
        assert all(flag in usage for flag in ("--version", "--config", "--set", "--quiet")) and name in manual
    assert __version__ in subprocess.check_output([executable("DRAC_ALL"), "--version"], text=True)


def test_a_wheel_is_whole_and_runs_outside_the_checkout(tmp_path):
    source = tmp_path / "source"
    shutil.copytree(ROOT / "dracula", source / "dracula", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "setup.py", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    subprocess.run(
        [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", tmp_path / "site", source],
        check=True,
    )
    ours, installed = (
        {path.relative_to(folder) for path in folder.rglob("*.*") if path.suffix != ".pyc"}
        for folder in (source / "dracula", tmp_path / "site/dracula")
    )
    assert {path.name for path in ours - installed} <= {"biome.json"}
    shutil.rmtree(source)
    options = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(tmp_path / "site")}, "text": True}
    assert str(tmp_path) in subprocess.check_output(
        [sys.executable, "-c", "import dracula; print(dracula.__file__)"], **options
    )
    quick = ["--set", "REDUCTION_METHOD=pca", "--set", "QUALITY_RESAMPLES=0", "--quiet"]
    assert subprocess.check_output([tmp_path / "site/bin/DRAC_DEMO", *quick], **options) == ""
    assert "plotly_click" in (tmp_path / "demo" / "report.html").read_text(encoding="utf-8")
    save_spectrum(tmp_path / "sn.dat", typical_spectrum("II", 0.02, 20))
    assert "sn.dat: II" in subprocess.check_output([tmp_path / "site/bin/DRAC_TYPE", "sn.dat"], **options)
    assert "plotly" in (tmp_path / "typed/report.html").read_text(encoding="utf-8")


def test_jax_takes_only_the_gpu_memory_that_it_needs_unless_told_otherwise():
    code = "import dracula, os; print(os.environ['XLA_PYTHON_CLIENT_PREALLOCATE'])"
    clean = {key: value for key, value in os.environ.items() if not key.startswith("XLA_")}
    for given, expected in (({}, "false"), ({"XLA_PYTHON_CLIENT_PREALLOCATE": "true"}, "true")):
        assert subprocess.check_output([sys.executable, "-c", code], text=True, env=clean | given).strip() == expected


def test_the_api_reference_is_current_and_documents_every_argument():
    reference = runpy.run_path(str(ROOT / "scripts" / "reference.py"))
    for title, documented in reference["public"]():
        target = (
            documented.__init__
            if inspect.isclass(documented) and not dataclasses.is_dataclass(documented)
            else documented
        )
        if inspect.isfunction(target):
            for name in inspect.signature(target).parameters.keys() - {"self", "cls"}:
                assert re.search(rf"(?m)^ +\**{name}: \S", inspect.getdoc(documented)), (
                    f"{title} does not document {name}"
                )
    for path, text in reference["pages"]().items():
        assert path.read_text(encoding="utf-8") == text, "run scripts/reference.py"


def test_no_function_takes_more_than_five_positional_arguments():
    for path in (ROOT / "dracula").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.FunctionDef):
                names = {argument.arg for argument in (*node.args.posonlyargs, *node.args.args)} - {"self", "cls"}
                assert len(names) <= 5, f"{path}: {node.name}"
