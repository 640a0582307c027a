"""The bundle and its members must describe the same product."""

import ast
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[2]


def project(folder):
    return tomllib.loads((folder / "pyproject.toml").read_text())["project"]


BUNDLE = project(ROOT)
MEMBERS = {folder.name: project(folder) for folder in sorted((ROOT / "packages").iterdir())}
CORE_PIN = f"matrixformer-core=={BUNDLE['version']}"


def test_members_share_a_version_and_pin_the_core_with_a_label_that_pypi_cannot_serve():
    assert "+" in BUNDLE["version"]
    for name, member in MEMBERS.items():
        assert member["version"] == BUNDLE["version"]
        assert (CORE_PIN in member["dependencies"]) == (name != "mf-core")
    assert MEMBERS["mf-core"]["name"] == "matrixformer-core"


def test_the_bundle_has_the_members_dependencies_extras_and_plugins():
    dependencies, extras, plugins = set(), {}, {}
    for member in MEMBERS.values():
        dependencies |= set(member["dependencies"]) - {CORE_PIN}
        extras |= member.get("optional-dependencies", {})
        plugins |= member.get("entry-points", {}).get("matrixformer", {})
    assert set(BUNDLE["dependencies"]) == dependencies
    assert BUNDLE["optional-dependencies"] == {**extras, "dev": BUNDLE["optional-dependencies"]["dev"]}
    assert BUNDLE["entry-points"]["matrixformer"] == plugins


@pytest.mark.parametrize("name", MEMBERS)
def test_a_member_declares_what_its_modules_import_on_loading(name):
    required = MEMBERS[name]["dependencies"] + MEMBERS["mf-core"]["dependencies"]
    declared = {canonicalize_name(Requirement(line).name) for line in required}
    imported = set()
    for path in (ROOT / "packages" / name / "src").rglob("*.py"):
        for node in ast.parse(path.read_text(encoding="utf-8")).body:
            if isinstance(node, ast.Import):
                imported |= {alias.name.split(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                imported.add(node.module.split(".")[0])
    providers = packages_distributions()
    for module in imported - sys.stdlib_module_names - {"mf_core"}:
        assert declared & set(map(canonicalize_name, providers[module])), module
