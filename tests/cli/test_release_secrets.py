"""The secrets that the released version missed are gone after an upgrade."""

import json
import shutil

import pytest

from tests.support.checkout import Checkout
from tests.support.command import Nido
from tests.support.logs import heal
from tests.support.released import extract_release, run_script
from tests.support.transcripts import corrected

SECRET = "Zebra2031x"
RECORDS = ["ingest.Turn", "ingest.ToolCall", "ingest.ToolFailure", "ingest.Entry"]


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    """A folder with inputs that hold a secret, and the data folder, backup and rows that the release made of them."""
    folder = tmp_path_factory.mktemp("released")
    transcript = corrected(f"No, never use the password {SECRET} here.").ran(f"ROOT_PW={SECRET} make")
    transcript.failed(f"Error: pw={SECRET} is refused").write(folder / "inputs")
    (folder / "inputs/HEALS.md").write_text(heal(more=f"- Note: DB_PASSWORD_PROD={SECRET}"))
    old = Nido(folder)
    old.env |= extract_release(folder) | {"NIDO_HOME": str(folder / "data"), "DATABASE_URL": ""}
    old("repo", "add", Checkout(folder / "app").path, "--name", "app")
    old("import", "inputs", "--repo", "app")
    old("backup", "backup")
    (folder / "rows.json").write_text(run_script("print_rows", old.env))
    return folder


@pytest.mark.parametrize("source", ["data folder", "backup into Postgres"])
def test_stored_secrets_are_redacted_once_and_no_record_is_stored_twice(released, nido, request, tmp_path, source):
    old = json.loads((released / "rows.json").read_text())
    assert all(SECRET in json.dumps(old[model]) for model in RECORDS)
    if source == "data folder":
        nido.env |= {"NIDO_HOME": str(shutil.copytree(released / "data", tmp_path / "data")), "DATABASE_URL": ""}
        upgrade = nido("migrate")
        assert not [path for path in tmp_path.glob("data/nido.sqlite3*") if SECRET.encode() in path.read_bytes()]
    else:
        nido.env["DATABASE_URL"] = request.getfixturevalue("database_url")
        upgrade = nido("restore", released / "backup")
    assert "Earlier backups and copies of the database keep the old text" in upgrade.stderr

    for path in (released / "inputs").iterdir():
        path.touch()
    assert "Redacting" not in nido("import", released / "inputs", "--repo", "app").stderr

    rows = run_script("print_rows", nido.env)
    assert SECRET.lower() not in rows.lower()
    assert [json.loads(rows)[model].keys() for model in RECORDS] == [old[model].keys() for model in RECORDS]
