"""The declared dependencies are those that the package imports, and its own imports form no cycle."""

import ast
import re
import sys
import tomllib
from graphlib import TopologicalSorter
from importlib.metadata import packages_distributions
from pathlib import Path

import grimp

ROOT = Path(__file__).parents[2]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
DECLARED = PROJECT["dependencies"] + PROJECT["optional-dependencies"]["mcp"]
LOADED_BY_URLLIB3 = {"pysocks"}


def distribution(requirement):
    return re.match(r"[\w.-]+", requirement)[0].lower().replace("_", "-")


def imported():
    for path in (ROOT / "inspector").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield node.module.partition(".")[0]


def test_every_import_is_declared_and_every_dependency_is_used():
    providers = packages_distributions()
    used = {distribution(providers[name][0]) for name in set(imported()) - sys.stdlib_module_names - {"inspector"}}
    assert used | LOADED_BY_URLLIB3 == set(map(distribution, DECLARED))


def test_every_dependency_has_a_lower_bound_and_a_tested_version():
    pinned = {distribution(line) for line in (ROOT / "constraints.txt").read_text().splitlines() if "==" in line}
    assert [each for each in DECLARED if ">=" not in each or distribution(each) not in pinned] == []


def test_no_module_imports_itself_by_way_of_others():
    """Imports inside functions and those for type checking count too."""
    graph = grimp.build_graph("inspector", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert set(TopologicalSorter(imports).static_order()) == graph.modules  # a cycle raises, and is named
