"""The fitted judge keeps what the word lists are sure of, doubts what they miss, and learns from answers."""

import numpy as np
import pytest

from nido.failures.local.judge import Lesson, Said, judge_turns
from nido.failures.local.weights import FILE
from nido.failures.meaning import hub

needs_model = pytest.mark.skipif(not hub.is_downloaded(), reason="the embedding model is not downloaded")

DOUBTED = "hmm, the invoice totals look odd now"


@pytest.fixture(params=["wording", pytest.param("meaning", marks=needs_model)])
def embedder(request):
    return hub.load() if request.param == "meaning" else None


def said(text, reply="", thinking="", kind="prompt", after_action=True):
    return Said(text, reply, thinking, kind, after_action)


def judged(embedder, text, lessons=(), **context):
    return judge_turns([said(text, **context)], embedder, lessons)[0]


class RecordingEmbedder:
    def __init__(self):
        self.texts = []

    def embed(self, texts):
        self.texts += texts
        return np.full((len(texts), 384), 384**-0.5, np.float32)


@pytest.mark.parametrize(
    "text",
    [
        "No, use pnpm here, not npm.",
        "Use uv instead of pip.",
        "Don't edit applied migrations.",
        "You forgot to update the changelog",
        "From now on write commit messages in English",
        "the linter is failing again",
        "We use pnpm in this repo.",
        "npmじゃなくてpnpmを使って",
        "勝手にコミットしないで",
        "不要用 npm，用 pnpm",
    ],
)
def test_a_textbook_correction_is_sure_and_names_a_behaviour(embedder, text):
    result = judged(embedder, text)

    assert (result.is_correction, result.is_candidate, result.names_behaviour) == (True, False, True)


@pytest.mark.parametrize(
    "text",
    [
        "Add a CSV export to the orders page.",
        "now write the migration",
        "bump the version and tag it",
        "great, that did it",
        "What does this flag do?",
        "ログイン画面を作ってください",
        "帮我写一个部署脚本",
    ],
)
def test_a_task_or_an_approval_is_far_from_sure(embedder, text):
    assert judged(embedder, text, reply="On it.").score < 0.35


@pytest.mark.parametrize("text", ["", "Thanks!", "ok, go ahead", "はい、お願いします", "好的，谢谢"])
def test_assent_is_no_correction_however_the_agent_answers(embedder, text):
    assert judged(embedder, text, reply="You're right, I should have asked. Sorry.").score == 0


@pytest.mark.parametrize("text", ["still broken", "that's wrong", "No, make the button blue instead"])
def test_a_bare_complaint_names_no_behaviour(embedder, text):
    result = judged(embedder, text, reply="You're right, sorry.")

    assert (result.is_correction, result.names_behaviour) == (True, False)


def test_the_agents_thinking_counts_as_evidence(embedder):
    text = "look in the billing account"
    thinking = "The user is pointing out that I incorrectly assumed one account. They're right, I should have checked."
    routine = "The user wants me to look in the billing account. Let me do that."

    assert judged(embedder, text, thinking=thinking).score > judged(embedder, text, thinking=routine).score


def test_before_the_agent_has_acted_only_a_standing_instruction_is_sure(embedder):
    lessons = [Lesson("Don't edit the lock file.", True)]

    assert not judged(embedder, lessons[0].text, lessons, reply="You're right.", after_action=False).is_correction
    assert judged(embedder, "Always run the linter before pushing.", after_action=False).is_correction


def test_a_result_does_not_depend_on_the_other_turns(embedder):
    turns = [said(text) for text in (DOUBTED, "ship it", "but why is the cache still cold after all those changes?")]

    together = [result.score for result in judge_turns(turns, embedder)]

    assert together == pytest.approx([judge_turns([turn], embedder)[0].score for turn in turns], abs=0.0011)
    assert judge_turns([], embedder) == []


@pytest.mark.parametrize("text", ["\ud800 no \x00", "```\n", "no " * 50_000, "123", "ok " * 300 + "x"], ids=range(5))
def test_any_text_gets_a_score(embedder, text):
    assert 0 <= judged(embedder, text, [Lesson(text, True)], reply=text, thinking=text).score <= 1


def test_an_answer_settles_a_turn_in_nearly_the_same_words(embedder):
    answered = "hmm, the invoice totals look odd now too"

    assert judged(embedder, DOUBTED).is_candidate
    assert judged(embedder, DOUBTED, [Lesson(answered, True)]).is_correction
    assert judged(embedder, DOUBTED, [Lesson(answered, False)]).score < 0.2


def test_unrelated_or_contradictory_answers_change_nothing(embedder):
    untaught = judged(embedder, DOUBTED)

    assert judged(embedder, DOUBTED, [Lesson("put the logo on the left", True)]) == untaught
    assert judged(embedder, DOUBTED, [Lesson(DOUBTED, True), Lesson(DOUBTED, False)]) == untaught


def test_a_yes_makes_no_more_than_a_candidate_of_an_ordinary_task(embedder):
    assert judged(embedder, "run the tests", [Lesson("run the tests", True)]).is_candidate


def test_only_a_no_to_the_same_words_overrules_a_textbook_correction(embedder):
    text = "Don't edit applied migrations."

    assert judged(embedder, text, [Lesson("Edit applied migrations.", False)]).is_correction
    assert not judged(embedder, text, [Lesson(text, False)]).is_correction


@needs_model
def test_an_answer_reaches_a_paraphrase_through_the_embedding():
    lessons = [Lesson("the sums on the invoices seem strange", True)]

    assert judged(None, DOUBTED, lessons) == judged(None, DOUBTED)
    assert judged(hub.load(), DOUBTED, lessons).score > judged(hub.load(), DOUBTED).score + 0.05


def test_plain_tasks_are_not_embedded_and_lessons_only_once():
    embedder, lessons = RecordingEmbedder(), [Lesson("wrong folder", True), Lesson("wrong folder", True)]

    for _ in range(2):
        judge_turns([said("commit and push"), said(DOUBTED), said(DOUBTED)], embedder, lessons)

    assert embedder.texts == [DOUBTED, "wrong folder", DOUBTED]


def test_the_weights_are_small_and_hold_only_numbers():
    with np.load(FILE) as stored:
        assert {stored[name].dtype.name for name in stored.files} == {"float16"}
    assert FILE.stat().st_size < 1_000_000
