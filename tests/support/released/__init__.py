"""Runs the scripts of this folder under the released code, or under today's.

The scripts use only what a release may not change: commands, routes, tasks, and the names of models and fields.
"""

import subprocess
import sys
from pathlib import Path

from tests.support.services import require

RELEASE = "f0ea40f"
ROOT = Path(__file__).parents[3]


def extract_release(folder):
    """Write the released source into a folder, and return the variables that make Python import it."""
    archive = subprocess.run(["git", "archive", RELEASE, "apps", "templates", "static"], cwd=ROOT, capture_output=True)
    require(archive.returncode == 0, f"The commit {RELEASE}, which a shallow clone lacks,")
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    env = {"PYTHONPATH": str(folder / "apps")}
    imported = subprocess.check_output([sys.executable, "-c", "import nido; print(nido.__file__)"], env=env, text=True)
    assert Path(imported).is_relative_to(folder)
    return env


def run_script(name, env, *arguments):
    """Run a script of this folder, and return its output."""
    command = [sys.executable, Path(__file__).with_name(f"{name}.py"), *arguments]
    env = env | {"DJANGO_SETTINGS_MODULE": "nido.config.settings"}
    done = subprocess.run(command, env=env, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr
    return done.stdout
