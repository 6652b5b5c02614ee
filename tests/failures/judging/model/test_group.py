import json

import pytest

from nido.errors import Refusal
from nido.failures import amendments
from nido.failures.judging.model.batches import open_batch
from nido.failures.judging.model.group import GroupTask
from nido.failures.judging.model.judge import JudgeTask
from nido.failures.models import Occurrence
from nido.llm.task import Scope
from tests.support.answers import answer_to, turns_in
from tests.support.model_judge import next_prompt, submit_answer
from tests.support.transcripts import Transcript, corrected

LOCK, SECOND, TYPES = "The lock file looks different now", "Where did the second lock come from?", "Hmm, `any` again"
JUDGED = {
    LOCK: ("uses-npm", "Install packages with pnpm."),
    SECOND: ("second-lock-file", "Keep a single lock file."),
    TYPES: ("loose-types", "Give every value a precise type."),
}


def ask(repo, task, size=60, **scope):
    question = next(task.find_questions(Scope(repo.row, **scope), size), None)
    return task.build_prompt(question, open_batch(repo.row, task, question).pk) if question else ""


def ids_by_rule(prompt):
    rows = [json.loads(line) for line in prompt.split("\n") if line.startswith('{"pattern"')]
    return {seen["rule"]: row["pattern"] for row in rows for seen in row["seen"]}


def answer(repo, prompt, *merges):
    ids = ids_by_rule(prompt)
    merged = [{"rule": "One rule.", "patterns": [ids[JUDGED[text][1]] for text in merge]} for merge in merges]
    submit_answer(repo.row, {"batch": int(prompt.split()[-1].rstrip(".")), "merges": merged})
    repo.import_paths()


def judge(repo, *texts, judged=JUDGED, month="07"):
    repo.ingest(*(corrected(text, f"2026-{month}-{day:02}") for day, text in enumerate(texts, 1)))
    submit_answer(repo.row, answer_to(next_prompt(repo.row), judged))


def recurrences(repo):
    return sorted(pattern.recurrence for pattern in repo.patterns() if pattern.first_seen)


@pytest.mark.parametrize("is_analysed", [True, False])
def test_rules_that_the_judge_named_apart_become_one_pattern(repo, is_analysed):
    judge(repo, *JUDGED)
    if is_analysed:
        repo.import_paths()

    answer(repo, ask(repo, GroupTask()), [LOCK, SECOND])

    assert recurrences(repo) == [1, 2]
    assert ask(repo, GroupTask()) == ""


def test_it_waits_for_the_judge_and_for_consent(repo):
    judge(repo, *JUDGED)
    assert ask(repo, GroupTask(), consent=1) == ""

    repo.ingest(Transcript("2026-07-09").said("Carry on"))

    assert ask(repo, GroupTask()) == ""
    assert GroupTask().estimate(Scope(repo.row)).tokens > 0


def test_a_later_rule_is_compared_with_the_earlier_ones(repo):
    judge(repo, LOCK, TYPES)
    answer(repo, ask(repo, GroupTask()))
    judge(repo, SECOND, month="08")

    answer(repo, ask(repo, GroupTask()), [LOCK, SECOND])

    assert recurrences(repo) == [1, 2]


def test_every_pattern_is_asked_about_however_many_there_are(repo):
    judged = {f"Remark w{n}x": (f"mistake-{n}", f"Never touch q{n}z.") for n in range(12)}
    judge(repo, *judged, judged=judged)
    repo.import_paths()
    asked = []

    while question := next(GroupTask().find_questions(Scope(repo.row), 1), None):
        asked += question.subject["new"]
        answer(repo, ask(repo, GroupTask(), size=1))

    assert len(asked) == len(set(asked)) == 12


def test_a_persons_split_outlasts_the_models_merge(repo):
    judge(repo, LOCK, SECOND)
    prompt = ask(repo, GroupTask())
    repo.import_paths()
    amendments.merge(*repo.patterns(), repo.reviewer)
    occurrence = Occurrence.objects.get(turn__text=SECOND)
    amendments.move(occurrence.grouping.pattern, [occurrence.pk], None, repo.reviewer)

    answer(repo, prompt, [LOCK, SECOND])

    assert recurrences(repo) == [1, 1]


def test_a_persons_merge_outlasts_the_models_silence(repo):
    judge(repo, LOCK, SECOND)
    prompt = ask(repo, GroupTask())
    repo.import_paths()
    amendments.merge(*repo.patterns(), repo.reviewer)

    answer(repo, prompt)

    assert recurrences(repo) == [2]


def test_a_turn_that_a_person_denied_is_not_sent_again(repo):
    judge(repo, *JUDGED)
    repo.import_paths()
    occurrence = Occurrence.objects.get(turn__text=TYPES)
    amendments.mark_not_a_correction(occurrence.grouping.pattern, [occurrence.pk], repo.reviewer)

    assert TYPES not in ask(repo, GroupTask())


@pytest.mark.parametrize(
    ("damage", "cause"),
    [(lambda a, b, c: [[a, 999]], "not in batch"), (lambda a, b, c: [[a, b], [b, c]], "two merges")],
)
def test_a_wrong_answer_stores_nothing(repo, damage, cause):
    judge(repo, *JUDGED)
    prompt = ask(repo, GroupTask())
    merges = [{"rule": "", "patterns": ids} for ids in damage(*ids_by_rule(prompt).values())]

    with pytest.raises(Refusal, match=cause):
        submit_answer(repo.row, {"batch": int(prompt.split()[-1].rstrip(".")), "merges": merges})

    repo.import_paths()
    assert recurrences(repo) == [1, 1, 1]
    assert ask(repo, GroupTask())


@pytest.fixture
def long_message(repo):
    transcript = Transcript().said("Begin.").edited("old/first.py").replied("Done.").said("Go on.")
    repo.ingest(transcript.edited("db/models.py").edited("db/views.py").said("Log line. " * 200 + "Why is it back?"))
    return repo


def test_the_judge_sees_the_date_the_edited_files_and_the_end_of_a_long_message(long_message):
    turn = turns_in(ask(long_message, JudgeTask()))[-1]

    assert (turn["date"], turn["edited"]) == ("2026-07-01", ["app/db/models.py", "app/db/views.py"])
    assert turn["person"].endswith("Why is it back?")


def test_under_the_first_consent_the_judge_sees_none_of_that(long_message):
    turn = turns_in(ask(long_message, JudgeTask(), consent=1))[-1]

    assert turn.keys().isdisjoint(["date", "edited"])
    assert len(turn["person"]) == 800
