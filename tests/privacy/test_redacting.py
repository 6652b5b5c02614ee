"""Text that an earlier version stored is redacted again, with all that was derived from it."""

import gzip
from contextlib import contextmanager
from datetime import date
from pathlib import Path
from unittest.mock import patch

import pytest

from nido.formats.upload import Upload, clean, decode_body
from nido.health.reports import write_report
from nido.ingest.models import Entry, Turn
from nido.ingest.pushes import store_upload
from nido.kit.push.changed_files import FileToPush
from nido.kit.push.outbox import Outbox
from nido.kit.push.packing import pack_uploads
from nido.pipeline.analysis import analyse
from nido.privacy import redacting
from nido.privacy.redacting import redact_repository
from nido.proposals.models import Revision
from tests.privacy.test_erasing import holding, judge
from tests.support.logs import heal
from tests.support.model_judge import submit_answer
from tests.support.transcripts import corrected

SECRET = "Zebra2031x"
CORRECTION = f"No, the password for staging is {SECRET}, not the old one."
LOG = heal(more=f"- Note: DB_PASSWORD_PROD={SECRET}")


@contextmanager
def weaker_redaction():
    """Stand in for an earlier version, which missed these secrets."""
    with (
        patch("nido.formats.redaction.hide_named_values", str),
        patch("nido.formats.transcripts.arguments._redact_short", str),
    ):
        yield


def store_judged_correction(repo):
    with weaker_redaction():
        repo.ingest(corrected(CORRECTION).ran(f"ROOT_PW={SECRET} make").failed(f"Error: pw={SECRET} is refused"))
        # The model quotes the secret without the word that gave it away.
        submit_answer(repo.row, judge(repo, {CORRECTION: [f"skips-{SECRET.lower()}", f"Sign in with {SECRET}."]}))
        analyse(repo.row)


def test_no_table_or_report_keeps_a_secret(repo, settings):
    store_judged_correction(repo)
    with weaker_redaction():
        write_report(repo.row, date(2026, 7, 2), [])
        repo.reject(repo.only_proposal())
        repo.ingest_log(LOG)
        repo.ingest_log(LOG + "- Edited: yes\n")
    tables = {"Turn", "ToolCall", "ToolFailure", "Entry", "Source", "Answer", "Grouping", "Pattern", "Proposal"}
    assert holding(SECRET.lower()) >= tables

    assert redact_repository(repo.row) > 0

    assert holding(SECRET.lower()) == set()
    assert not [path for path in Path(settings.NIDO_HOME).glob("reports/*/*") if SECRET in path.read_text()]
    analyse(repo.row)
    assert "Sign in with [REDACTED]." in [pattern.title for pattern in repo.patterns()]
    assert redact_repository(repo.row) == 0


@pytest.mark.parametrize("is_approved", [True, False])
def test_only_an_approved_revision_stays_as_it_was(repo, is_approved):
    store_judged_correction(repo)
    with weaker_redaction():
        repo.approve(repo.only_proposal())
    revision = Revision.objects.get()
    if not is_approved:
        revision.decision_set.update(kind="rejected")

    redact_repository(repo.row)

    revision.refresh_from_db()
    assert (SECRET in revision.rule) is is_approved
    assert (SECRET.encode() in revision.change.files[0].after) is is_approved


def test_an_interrupted_run_changes_nothing_so_that_the_next_finds_every_secret(repo):
    store_judged_correction(repo)
    with patch.object(redacting, "_redact_bookmarks", side_effect=KeyboardInterrupt), pytest.raises(KeyboardInterrupt):
        redact_repository(repo.row)
    assert Turn.objects.filter(text=CORRECTION).exists()

    redact_repository(repo.row)

    assert holding(SECRET.lower()) == set()


def test_a_stale_copy_of_a_log_is_not_taken_for_an_edit(repo):
    with weaker_redaction():
        repo.ingest_log(LOG, "stale/HEALS.md")
        repo.ingest_log(LOG.replace("Recurrence-Count: 1", "Recurrence-Count: 3"))

    redact_repository(repo.row)
    repo.ingest_log("\n" + LOG, "stale/HEALS.md")

    assert Entry.objects.get().declared_count == 3


def test_the_server_redacts_what_an_earlier_version_pushes(repo, reviewer):
    transcript = corrected(CORRECTION).ran(f"ROOT_PW={SECRET} make").failed(f"Error: pw={SECRET} is refused")
    (log := repo.inbox / "HEALS.md").parent.mkdir(exist_ok=True)
    log.write_text(LOG)
    files = [
        FileToPush(path, [1, 1], is_log=path == log, may_resume=False) for path in (transcript.write(repo.inbox), log)
    ]
    with weaker_redaction():
        [body] = [gzip.decompress(body) for body, _ in pack_uploads(files, Outbox(repo.inbox))]
    assert body.count(SECRET.encode()) >= 4

    clean(upload := decode_body(body, Upload))
    store_upload(repo.row, reviewer, upload)

    assert Turn.objects.exists()
    assert holding(SECRET.lower()) == set()
