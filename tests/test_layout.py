"""Imports point one way, and the light parts stay light."""

import re
import subprocess
import sys
from graphlib import TopologicalSorter

import pytest

from unclump import ROOT
from unclump.methods import METHODS
from unclump.pipeline.fork_server import PRELOADED
from unclump.pipeline.reruns.digests import PACKAGE, imported_by, source_code

# Each part may import those in its own layer or a lower one, as long as that makes no cycle.
LAYERS = [
    {"cli"},
    {"pipeline", "viewer"},
    {"project", "report", "paper"},
    {"training", "pretraining", "models", "measuring", "experiments", "quality"},
    {"methods"},
    {"evaluation", "regions", "nets", "datasets"},
    {"io"},
    {"imaging"},
    {"core"},
]
DEPTH = {part: depth for depth, layer in enumerate(LAYERS) for part in layer}
MODULES = [
    ".".join(path.relative_to(PACKAGE).with_suffix("").parts).removesuffix(".__init__")
    for path in PACKAGE.rglob("*.py")
    if path != PACKAGE / "__init__.py"  # which loads the public names on first use
]


def part_of(module):
    return module.partition(".")[0]


def parts_imported_by(module):
    """Other parts of the package, whether by a statement anywhere or by `import_module`."""
    source = source_code(module)
    names = re.findall(r'(?:from |import |import_module[(,] ?f?")unclump\.(\w+)', source)
    for listed in re.findall(r"from unclump import (.*)", source):
        names += [name for name in re.findall(r"\w+", listed) if name in DEPTH]
    return set(names) - {part_of(module)}


def modules_after(program):
    program += "; import sys; print(*sys.modules)"
    return set(subprocess.check_output([sys.executable, "-c", program], text=True).split())


def test_every_part_has_a_layer():
    assert set(map(part_of, MODULES)) == set(DEPTH)


def test_imports_point_down():
    upward = [
        f"{module} imports {other}"
        for module in MODULES
        for other in parts_imported_by(module)
        if DEPTH[other] < DEPTH[part_of(module)]
    ]
    assert upward == []


def test_no_parts_import_each_other():
    graph = TopologicalSorter()
    for module in MODULES:
        graph.add(part_of(module), *parts_imported_by(module))
    assert set(graph.static_order()) == set(DEPTH)  # raises CycleError, which names the cycle


@pytest.mark.parametrize("method", METHODS)
def test_a_method_imports_no_other_and_reads_no_file_of_a_users(method):
    others = tuple(f"methods.{name}" for name in METHODS if name != method)
    used = imported_by(f"methods.{method}.train")
    assert not [name for name in used if name.startswith(others)]
    assert {name for name in used if part_of(name) == "io"} <= {"io.files"}


def test_only_the_papers_steps_use_their_code():
    users = [module for module in MODULES if "paper" in parts_imported_by(module)]
    assert users and all(re.match(r"pipeline\.(steps\.)?paper", module) for module in users)


def test_the_window_needs_no_pipeline_and_only_the_command_needs_it():
    assert "pipeline" not in set(map(part_of, imported_by("viewer.panel")))
    assert [module for module in MODULES if "viewer" in parts_imported_by(module)] == ["cli"]


def test_no_rule_reruns_for_a_change_to_the_console():
    rules = "".join(path.read_text() for path in (ROOT / "workflow/rules").glob("*.smk"))
    steps = set(re.findall(r'"(pipeline\.steps\.\w+)"', rules))
    assert len(steps) > 10
    assert not [step for step in steps if "pipeline.console" in imported_by(step)]


@pytest.fixture(scope="module")
def preloaded():
    return modules_after("; ".join(f"import {name}" for name in PRELOADED))


def test_the_fork_server_starts_without_torch(preloaded):
    assert "unclump.models" in preloaded and "torch" not in preloaded


def test_the_steps_digests_cover_every_module_that_they_load(preloaded):
    steps = [name.removeprefix("unclump.") for name in PRELOADED if ".steps." in name]
    files = {name for name in MODULES if not PACKAGE.joinpath(*name.split(".")).is_dir()}
    wanted = {name for name in files if f"unclump.{name}" in preloaded}
    assert len(wanted) > 50 and wanted <= set().union(*map(imported_by, steps))


def test_parsing_the_workflow_needs_no_scientific_library():
    imports = re.findall(
        r"^from unclump.* import .*", (ROOT / "workflow/rules/common.smk").read_text(), re.M
    )
    loaded = modules_after("; ".join(["import unclump.cli", *imports]))
    assert "unclump.pipeline.jobs" in loaded
    assert not {"numpy", "numba", "torch", "pandas", "rich"} & loaded


def test_training_mser_needs_neither_torch_nor_snakemake():
    loaded = modules_after("import unclump.methods.mser.train; unclump.train")
    assert "unclump.training.api" in loaded and not {"torch", "snakemake"} & loaded


def test_the_package_loads_nothing_that_only_unix_has():
    unix = r"^\s*(?:import|from) (?:fcntl|resource|pwd|grp|termios|tty|pty|posix)\b"
    assert not [module for module in MODULES if re.search(unix, source_code(module), re.M)]
    snakemake = r"^\s*(?:import|from) snakemake"
    users = {module for module in MODULES if re.search(snakemake, source_code(module), re.M)}
    assert users == {"cli", "pipeline.console"}  # and only once `unclump run` has checked
