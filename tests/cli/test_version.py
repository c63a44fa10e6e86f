import subprocess
from pathlib import Path

from pondcast import __version__
from testkit.farm import sqlite_only
from testkit.stack import COMMAND


@sqlite_only
def test_command_schema_health_and_changelog_state_the_same_version(api):
    result = subprocess.run([*COMMAND, "--version"], capture_output=True, text=True, check=True)
    assert result.stdout == f"pondcast {__version__}\n"
    assert api.get("/openapi.json").json()["info"]["version"] == __version__
    assert api.get("/healthz").json()["version"] == __version__
    changelog = (Path(__file__).parents[2] / "CHANGELOG.md").read_text()
    assert changelog.startswith(f"# Changelog\n\n## {__version__}\n")
