"""Imports flow one way, from the command line down to the contracts."""

import ast
import subprocess
import sys
from collections import defaultdict
from graphlib import TopologicalSorter
from pathlib import Path

import medsys
from medsys import registry

ROOT = Path(medsys.__file__).parent
LAYERS = [
    ["errors", "messages", "runtime", "contracts"],
    ["registry"],
    ["storage"],
    ["config", "media", "execution"],
    ["data"],
    ["fitting", "scoring"],
    ["fusing"],
    ["extraction"],
    ["model"],
    ["inference"],
    ["training", "retrieval", "watching"],
    ["evaluation", "review"],
    ["report", "testing"],
    ["cli"],
    ["__init__", "__main__"],
]
LEVEL = {name: level for level, names in enumerate(LAYERS) for name in names}


def imports():
    for path in ROOT.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                yield from ((path.relative_to(ROOT), alias.name) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield from ((path.relative_to(ROOT), f"{node.module}.{a.name}") for a in node.names)


def test_no_package_imports_from_its_own_layer_or_above():
    wrong = []
    for path, name in imports():
        own, (top, target, *_) = path.parts[0].removesuffix(".py"), [*name.split("."), ""]
        upward = top == "medsys" and target in LEVEL and LEVEL[target] >= LEVEL[own]
        if top == "medsys_plugins" or (upward and target not in (own, "errors")):
            wrong.append(f"{path}: {name}")
    assert wrong == []


def test_only_the_media_package_decodes():
    users = {path.parts[0] for path, name in imports() if name.split(".")[0] in ("av", "PIL")}
    assert users == {"media"}


def test_help_loads_no_numerical_library():
    code = "import sys, medsys.cli.app; print({'numpy', 'av', 'sklearn'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_no_modules_import_each_other_in_a_circle():
    graph = defaultdict(set)
    for path in ROOT.rglob("*.py"):
        module = ".".join(["medsys", *path.relative_to(ROOT).with_suffix("").parts])
        tree = ast.parse(path.read_text(encoding="utf-8"))
        for node in ast.walk(tree):
            if isinstance(node, ast.ImportFrom):
                graph[module] |= {node.module, *(f"{node.module}.{a.name}" for a in node.names)}
    assert "medsys.errors" in graph["medsys.config"]
    TopologicalSorter(graph).prepare()


def test_the_core_names_no_built_in_part():
    entries = registry.current().entries
    parts = {name for kind in entries.keys() - {"importer"} for name in entries[kind]}
    named = {
        (path.name, node.value)
        for path in ROOT.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.Constant) and node.value in parts
    }
    assert named == {  # these mean something else
        ("summaries.py", "mean"),
        ("format_1.py", "mean"),
        ("novelty.py", "weibull"),
        ("old_estimators.py", "sigmoid"),
    }
