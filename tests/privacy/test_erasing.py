import gzip
import json

import pytest
from django.apps import apps

from nido.errors import Refusal
from nido.failures import amendments
from nido.failures.erasing import ERASED_TITLE
from nido.failures.models import Occurrence
from nido.failures.undo_log import undo
from nido.formats.upload import Upload, decode_body
from nido.ingest.models import Entry, Turn
from nido.ingest.pushes import store_upload
from nido.kit.push.changed_files import FileToPush
from nido.kit.push.outbox import Outbox
from nido.kit.push.packing import pack_uploads
from nido.pipeline.analysis import analyse
from nido.privacy.erasing import Erased, erase_uploads
from nido.proposals.models import Decision
from tests.support import answers
from tests.support.checkout import Checkout
from tests.support.logs import heal
from tests.support.model_judge import next_prompt, submit_answer
from tests.support.repo import Repo
from tests.support.transcripts import Transcript, corrected

PRIVATE = "No, use zebrapm here, not npm."


@pytest.fixture
def ana(django_user_model):
    return django_user_model.objects.create(username="ana")


@pytest.fixture
def ben(django_user_model):
    return django_user_model.objects.create(username="ben")


def push(repo, user, *transcripts, log=""):
    files = [FileToPush(each.write(repo.inbox), [1, 1], is_log=False, may_resume=False) for each in transcripts]
    if log:
        repo.inbox.mkdir(exist_ok=True)
        (repo.inbox / "HEALS.md").write_text(log)
        files.append(FileToPush(repo.inbox / "HEALS.md", [1, 1], is_log=True, may_resume=False))
    for body, _ in pack_uploads(files, Outbox(repo.inbox)):
        store_upload(repo.row, user, decode_body(gzip.decompress(body), Upload))
    analyse(repo.row)


def holding(word):
    """The tables in which a word is found."""

    def shown(row):
        return repr([bytes(value) if isinstance(value, memoryview) else value for value in row]).lower()

    return {m.__name__ for m in apps.get_models() if any(word in shown(row) for row in m.objects.values_list())}


def judge(repo, knows):
    prompt = next_prompt(repo.row)
    return json.dumps(answers.answer_to(prompt, knows))


def test_nothing_of_a_persons_words_is_left_in_any_table(repo, ana):
    failing = Transcript(cwd="/srv/zebra").said("Build the zebra.").ran("zebra up").failed("zebra: command not found")
    push(repo, ana, corrected(PRIVATE), failing, log=heal(name="zebra_missing", key="env.zebra"))
    submit_answer(repo.row, judge(repo, {PRIVATE: ["skips-zebra", "Install with the zebra."]}), judge="a model")
    analyse(repo.row)
    assert holding("zebra") >= {"Turn", "ToolCall", "Entry", "Answer", "Batch", "Grouping", "Pattern", "Proposal"}

    erased = erase_uploads(ana)

    assert erased == Erased(
        sources=3, conversations=2, turns=3, tool_calls=2, tool_failures=1, entries=1, occurrences=3
    )
    assert holding("zebra") == set()
    assert erase_uploads(ana) == Erased()


def test_counts_fall_and_a_shared_pattern_takes_the_words_of_those_who_stay(repo, ana, ben):
    push(repo, ana, corrected("That zebra again", "2026-07-02"))
    push(repo, ben, corrected("That again", "2026-07-01"))
    knows = {"That zebra again": ["uses-npm", "Install the zebra way."], "That again": ["uses-npm", "Use pnpm."]}
    submit_answer(repo.row, judge(repo, knows), judge="a model")
    analyse(repo.row)
    assert (repo.only_pattern().recurrence, repo.only_proposal().rule) == (2, "Install the zebra way.")

    erase_uploads(ana)

    assert holding("zebra") == set()
    analyse(repo.row)
    pattern = repo.only_pattern()
    assert (pattern.recurrence, pattern.verdict, pattern.title) == (1, "patch", "Use pnpm.")
    assert repo.only_proposal().rule == "Use pnpm."


def test_a_decision_and_its_commit_stay(repo, ana):
    push(repo, ana, corrected(PRIVATE))
    repo.approve(repo.only_proposal())
    repo.deliver()

    erase_uploads(ana)
    analyse(repo.row)

    assert "zebrapm" in Decision.objects.get().revision.rule
    assert "zebrapm" in repo.checkout.committed("CLAUDE.md")
    assert (repo.only_pattern().title, repo.only_pattern().evidenced) == (ERASED_TITLE, 0)


def test_amendments_lose_their_quotes_and_can_still_be_undone(repo, ana, ben):
    push(repo, ana, corrected(PRIVATE))
    push(repo, ben, corrected("Stop. Never edit the generated files."))
    his, hers = (Occurrence.objects.get(turn__source__pushed_by=user) for user in (ben, ana))
    denial = amendments.mark_not_a_correction(his.grouping.pattern, [his.pk], repo.reviewer)
    amendments.mark_not_a_correction(hers.grouping.pattern, [hers.pk], repo.reviewer)
    analyse(repo.row)

    erase_uploads(ana)
    undo(denial)
    analyse(repo.row)

    assert holding("zebra") == set()
    assert "generated" in repo.only_proposal().rule


def test_an_answer_about_erased_turns_is_refused(repo, ana):
    push(repo, ana, corrected(PRIVATE))
    answer = judge(repo, {PRIVATE: ["skips-zebra", "Install with the zebra."]})

    erase_uploads(ana)

    with pytest.raises(Refusal):
        submit_answer(repo.row, answer, judge="a model")


def test_what_others_hold_too_is_theirs(repo, ana, ben):
    transcript = corrected()
    push(repo, ana, transcript, log=heal())
    push(repo, ben, log=heal())
    repo.ingest(transcript)

    erase_uploads(ana)
    repo.import_paths(repo.inbox / f"{transcript.session}.jsonl")

    assert Entry.objects.get().source.pushed_by == ben
    assert [turn.source.pushed_by for turn in Turn.objects.all()] == [None, None]


def test_erasing_in_one_repository_leaves_the_other(repo, ana, tmp_path):
    other = Repo(Checkout(tmp_path / "other"), repo.reviewer, tmp_path / "more", name="other")
    for each in (repo, other):
        push(each, ana, corrected())

    erase_uploads(ana, repo.row)

    assert (len(repo.patterns()), len(other.patterns())) == (0, 1)
