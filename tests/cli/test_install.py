import re
import shutil
import subprocess
import sys
from pathlib import Path
from urllib.parse import urljoin
from urllib.request import HTTPCookieProcessor, ProxyHandler, build_opener

import pytest

from tests.support.checkout import Checkout

ROOT = Path(__file__).resolve().parents[2]


def run(*command):
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


def wheel(source, tmp_path):
    run(sys.executable, "-m", "build", "--outdir", tmp_path / "dist", source)  # through the sdist, as a release goes
    return next((tmp_path / "dist").glob("*.whl"))


def git_url(source, tmp_path):
    return f"git+{source.as_uri()}"


@pytest.mark.installs
@pytest.mark.parametrize("package", [wheel, git_url])
def test_installed_outside_the_checkout_it_serves_pages_and_static_files(nido, tmp_path, package):
    source = Checkout(tmp_path / "source", files={})
    for name in ("apps", "templates", "static"):
        shutil.copytree(ROOT / name, source.path / name, ignore=shutil.ignore_patterns("__pycache__"))
    source.commit({name: (ROOT / name).read_bytes() for name in ("pyproject.toml", "README.md", ".gitignore")})
    run(sys.executable, "-m", "venv", tmp_path / "venv")
    run(tmp_path / "venv/bin/pip", "install", "--quiet", "--no-compile", package(source.path, tmp_path))
    shutil.rmtree(source.path)
    nido.program = tmp_path / "venv/bin/nido"
    nido.env = {name: value for name, value in nido.env.items() if name != "PYTHONPATH"}
    browser = build_opener(HTTPCookieProcessor(), ProxyHandler({}))

    link = nido.serve()
    page = browser.open(link).read().decode()

    assets = set(re.findall(r'"(/static/[^"]+)"', page))
    assert "Try the demo" in page
    assert {Path(asset).suffix for asset in assets} == {".css", ".js", ".svg"}
    assert all(browser.open(urljoin(link, asset)).read() for asset in assets)
