"""The rules of docs/architecture.md, checked on the source's imports."""

import ast
import configparser
import re
import sys
from graphlib import TopologicalSorter
from importlib.metadata import packages_distributions
from importlib.util import resolve_name
from pathlib import Path

import pytest

import indicator_bert

ROOT = Path(__file__).parents[1]
LAYERS = [
    {"model"},
    {"data"},
    {"evaluation", "inference"},
    {"extraction", "hub_card"},
    {"training", "serving"},
    {"cli"},
]
LAYER_INDICES = {package: index for index, packages in enumerate(LAYERS) for package in packages}
ENTRY_POINTS = {"indicator_bert.__init__", "indicator_bert.__main__", "indicator_bert.hub_card.app"}


def find_modules():
    for directory, package in (("modeling/indicator_bert", "indicator_bert"), ("hub_card", "indicator_bert.hub_card")):
        for path in (ROOT / directory).rglob("*.py"):
            yield ".".join([package, *path.relative_to(ROOT / directory).with_suffix("").parts]), path


MODULES = dict(find_modules())


def find_imports(module):
    """Every import statement counts, including those in functions and under TYPE_CHECKING."""
    for node in ast.walk(ast.parse(MODULES[module].read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            source = resolve_name("." * node.level + (node.module or ""), module.rpartition(".")[0])
            for alias in node.names:
                yield f"{source}.{alias.name}" if f"{source}.{alias.name}" in MODULES else source


IMPORTS = {module: set(find_imports(module)) for module in MODULES}


def get_package(module):
    return module.split(".")[1]


def test_imports_go_only_to_lower_layers():
    violations = [
        (module, imported)
        for module in MODULES.keys() - ENTRY_POINTS
        for imported in IMPORTS[module]
        if imported.startswith("indicator_bert.")
        and get_package(imported) != get_package(module)
        and LAYER_INDICES[get_package(imported)] >= LAYER_INDICES[get_package(module)]
    ]
    assert violations == []


def test_no_module_is_in_an_import_cycle():
    order = TopologicalSorter({module: imports & MODULES.keys() for module, imports in IMPORTS.items()}).static_order()
    assert set(order) == set(MODULES)


def test_only_the_command_line_imports_argparse():
    assert {get_package(module) for module, imports in IMPORTS.items() if "argparse" in imports} == {"cli"}


@pytest.mark.parametrize("module", sorted(name for name in MODULES if name.startswith("indicator_bert.model.")))
def test_remote_code_is_flat_and_parses_on_python_311(module):
    assert module.count(".") == 2
    assert module.rpartition(".")[2] not in sys.stdlib_module_names
    tree = ast.parse(MODULES[module].read_text("utf-8"), feature_version=(3, 11))
    # transformers copies a sibling only if it is imported as `from .sibling import name`.
    relative_imports = [node for node in ast.walk(tree) if isinstance(node, ast.ImportFrom) and node.level]
    assert [node.lineno for node in relative_imports if node.level > 1 or not node.module] == []


def test_every_imported_library_is_declared():
    def normalize(requirement):
        return re.match(r"[\w.-]+", requirement)[0].lower().replace("_", "-")

    config = configparser.ConfigParser()
    config.read(ROOT / "setup.cfg")
    extras = [value for name, value in config["options.extras_require"].items() if name != "dev"]
    declared = set(map(normalize, " ".join([config["options"]["install_requires"], *extras]).split()))
    libraries = {name.partition(".")[0] for imports in IMPORTS.values() for name in imports}
    libraries -= {"indicator_bert", *sys.stdlib_module_names}
    distributions = packages_distributions()
    assert {name for name in libraries if declared.isdisjoint(map(normalize, distributions.get(name, [name])))} == set()


def test_public_names_are_typed_and_documented():
    tree = ast.parse(MODULES["indicator_bert.__init__"].read_text("utf-8"))
    typed = {
        alias.name for node in ast.walk(tree) if isinstance(node, ast.ImportFrom) and node.level for alias in node.names
    }
    assert typed == set(indicator_bert.__all__)
    assert typed <= set(dir(indicator_bert))
    assert [name for name in typed if not getattr(indicator_bert, name).__doc__] == []
