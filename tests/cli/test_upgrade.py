import json
import subprocess
import sys
from pathlib import Path

from tests.support.reviewer import Reviewer
from tests.support.services import eventually

FIRST_FORMAT = Path(__file__).parents[1] / "support" / "first_format.py"


def test_data_of_the_first_format_opens_whole_and_its_queued_approval_lands(nido, checkout):
    subprocess.run([sys.executable, FIRST_FORMAT, checkout.path], env=nido.env, check=True)

    proposals = nido.json("export", "proposals")

    assert [(p["state"], p["remedy"], p["pattern"] is None, p["commit"]) for p in proposals] == [
        ("pending", "install", True, None),
        ("delivered", "note", False, "a" * 40),
        ("approved", "note", False, None),
    ]
    reviewer = Reviewer(nido.serve())
    eventually(lambda: "A queued rule." in checkout.committed("CLAUDE.md"))
    assert reviewer.digest(proposals[0]["url"])
    assert "pushed to" in reviewer.client.get("/deliveries/?repo=far").text
    assert "Revert" in reviewer.client.get(proposals[1]["url"], follow_redirects=True).text


SCHEMA = """
import json
from django.db import connection as c
with c.cursor() as cursor:
    def described(table):
        listed = c.introspection.get_table_description(cursor, table)
        columns = sorted((column.name, str(column.type_code), column.null_ok) for column in listed)
        facts = ("columns", "unique", "primary_key", "foreign_key", "check", "index")
        rules = c.introspection.get_constraints(cursor, table).values()
        return columns, sorted(str([rule[fact] for fact in facts]) for rule in rules)
    print(json.dumps({table: described(table) for table in c.introspection.table_names()}))
"""


def test_a_new_database_is_what_the_migrations_would_have_made(nido, tmp_path):
    def manage(*arguments, **env):
        command = [sys.executable, Path(__file__).parents[2] / "manage.py", *arguments]
        return subprocess.run(command, env=nido.env | env, check=True, capture_output=True).stdout.splitlines()[-1:]

    nido.env.pop("DATABASE_URL", None)
    nido("migrate")
    manage("migrate", NIDO_HOME=str(tmp_path / "replayed"))

    made, replayed = (manage("shell", "-c", SCHEMA, **env) for env in ({}, {"NIDO_HOME": str(tmp_path / "replayed")}))

    assert json.loads(made[0]) == json.loads(replayed[0]) != {}
    manage("migrate", "--check")
