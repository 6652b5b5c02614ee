"""Fills a database at the oldest schema, to test the data migrations. Takes the path of a checkout."""

import base64
import json
import os
import sys
from datetime import UTC, date, datetime
from pathlib import Path

import django

os.environ["DJANGO_SETTINGS_MODULE"] = "nido.config.settings"
django.setup()

from django.db import connection  # noqa: E402
from django.db.migrations.executor import MigrationExecutor  # noqa: E402

executor = MigrationExecutor(connection)
first = [(app, "0001_initial") for app in ("repos", "ingest", "failures", "proposals", "writeback")]
apps = executor.migrate([*executor.loader.graph.leaf_nodes("auth"), *first]).apps
now, path = datetime.now(UTC), Path(sys.argv[1])


def row(model, **fields):
    return apps.get_model(model).objects.create(**fields)


def approved(pattern, state, rule, /, **delivery):
    before = (path / "CLAUDE.md").read_bytes()
    versions = {"before": before, "after": before + f"- {rule}\n".encode()}
    file = {"path": "CLAUDE.md"} | {name: base64.b64encode(data).decode() for name, data in versions.items()}
    content = json.dumps({"remedy": "note", "day": "2026-07-01", "files": [file], "ledger": None}).encode()
    proposal = row("proposals.Proposal", pattern=pattern, state=state, rule=rule, suggested_destination="CLAUDE.md")
    revision = row("proposals.Revision", proposal=proposal, remedy="note", path="CLAUDE.md", rule=rule, content=content)
    signed = {"reviewer": owner, "reviewer_name": "Owner", "reviewer_email": "owner@example.org"}
    decision = row("proposals.Decision", proposal=proposal, revision=revision, kind="approved", recurrence=1, **signed)
    row("writeback.Delivery", repository=app, decision=decision, revision=revision, due=now, **delivery)


owner = row("auth.User", username="owner", password="!")
app = row("repos.Repository", name="app", path=str(path), branch="main", timezone="UTC")
row("repos.Repository", name="far", path=str(path), url="file:///far.git", branch="main", timezone="UTC")
fixed, queued = (row("failures.Pattern", repository=app, pinned=True, first_seen=date(2026, 7, 1)) for _ in range(2))
approved(fixed, "delivered", "An old rule.", state="delivered", commit="a" * 40)
row("failures.Fix", pattern=fixed, time=datetime.now(UTC), status="patched", ledger_day=date(2026, 7, 1))
approved(queued, "approved", "A queued rule.")
installer = row("failures.Pattern", repository=app, pinned=True, installs="feedback", reason="It helps.")
skill = ".claude/skills/feedback/SKILL.md"
row("proposals.Proposal", pattern=installer, rule="Install the /feedback skill", suggested_destination=skill)
