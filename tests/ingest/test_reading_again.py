"""What an earlier reader stored is recognised, and corrected, when its file is read again."""

import pytest

from nido.failures.models import Answer, Occurrence
from nido.formats.transcripts import arguments
from nido.formats.transcripts.agents import claude
from nido.ingest import importer
from nido.ingest.models import Conversation, Source, ToolCall, ToolFailure, Turn
from tests.support.transcripts import Transcript, corrected


def list_rows():
    return [list(model.objects.order_by("pk").values_list("pk", "identity")) for model in (Turn, ToolCall, ToolFailure)]


def upgrade():
    Source.objects.update(reader_version=0)


@pytest.mark.parametrize("from_a_fork", [False, True])
def test_a_record_whose_text_reads_differently_is_not_stored_again(repo, monkeypatch, from_a_fork):
    transcript = Transcript().ran("login tulip").failed("Error: tulip is wrong").said("Never print tulip again.")
    repo.ingest(transcript)
    before = list_rows()
    answer = Answer.objects.create(turn=Turn.objects.get(), by=Answer.By.PERSON, is_correction=True, stands=True)
    for name in ("redact", "_redact_short"):
        monkeypatch.setattr(arguments, name, lambda text: text.replace("tulip", "[REDACTED]"))
    upgrade()

    repo.ingest(transcript.forked() if from_a_fork else transcript)

    assert (list_rows(), Conversation.objects.count()) == (before, 1)
    assert Turn.objects.get(answer=answer).text == "Never print [REDACTED] again."


def test_records_of_one_moment_stay_apart_when_they_arrive_apart(repo):
    transcript = Transcript().ran("make a").failed("Error: a").said("One").ran("make b").failed("Error: b").said("Two")
    records = [record | {"timestamp": "2026-07-01T09:00:00Z"} for record in transcript.records]

    for length in range(1, len(records) + 1):
        transcript.records = records[:length]
        repo.ingest(transcript)

    assert list(map(len, list_rows())) == [2, 2, 2]


@pytest.mark.parametrize("confirmed", [False, True])
def test_a_stored_turn_that_a_program_wrote_is_withdrawn_unless_a_person_confirmed_it(repo, monkeypatch, confirmed):
    transcript = Transcript().ran("npm i").said("No, use pnpm here, not npm.", origin={"kind": "peer"})
    with monkeypatch.context() as earlier_reader:
        earlier_reader.setattr(claude, "_HUMAN_ORIGINS", ("peer",))
        repo.ingest(transcript)
    Answer.objects.create(turn=Turn.objects.get(), by=Answer.By.PERSON, is_correction=True, stands=confirmed)
    upgrade()

    repo.import_paths(*repo.inbox.glob("*.jsonl"))

    assert (Turn.objects.get().withdrawn, Occurrence.objects.exists()) == (not confirmed, confirmed)


def test_an_upgrade_has_each_file_read_again_once(repo):
    repo.import_paths(path := corrected().write(repo.inbox))
    files = importer.describe_files([path])

    upgrade()
    assert importer.filter_changed(repo.row, files) == files

    repo.import_paths(path)
    assert importer.filter_changed(repo.row, files) == []
