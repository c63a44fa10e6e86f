import ast
import re
import runpy
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
INSTALL_FILES = ("Makefile", ".ci/run", "deploy/Dockerfile", "deploy/install.sh")


def test_no_python_dependency_has_an_exact_pin():
    groups = [PROJECT["dependencies"], *PROJECT["optional-dependencies"].values()]
    operators = {
        clause.operator for group in groups for line in group for clause in Requirement(line).specifier
    }
    assert operators <= {">=", "<"}
    assert [name for name in INSTALL_FILES if re.search(r"\w==\d", (ROOT / name).read_text())] == []


def test_every_file_names_the_same_python_version():
    version = (ROOT / ".python-version").read_text().strip()
    assert PROJECT["requires-python"] == f">={version}"
    assert f"FROM python:{version}-" in (ROOT / "deploy/Dockerfile").read_text()
    for name in ("README.md", "docs/install.md", "pondcast/__init__.py"):
        assert f"Python {version}" in (ROOT / name).read_text()


def test_older_python_exits_with_one_line(monkeypatch):
    path = ROOT / "pondcast/__init__.py"
    ast.parse(path.read_text(), feature_version=(3, 7))
    with monkeypatch.context() as patch, pytest.raises(SystemExit) as raised:
        patch.setattr(sys, "version_info", (3, 14, 2, "final", 0))
        runpy.run_path(str(path))
    assert raised.value.code == f"pondcast needs Python 3.15 or later, but {sys.executable} is 3.14"
