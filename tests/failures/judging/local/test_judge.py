"""The fitted judge keeps what the word lists are sure of, doubts what they miss, and learns from answers."""

import numpy as np
import pytest

from nido.failures.judging.local.earlier_answers import EarlierAnswer
from nido.failures.judging.local.features import TurnText
from nido.failures.judging.local.judge import judge_turns
from nido.failures.judging.local.weights import WEIGHTS_FILE

DOUBTED = "hmm, the invoice totals look odd now"


def said(text, reply="", thinking="", kind="prompt", after_action=True):
    return TurnText(text, reply, thinking, kind, after_action)


def judged(text, answers=(), **context):
    return judge_turns([said(text, **context)], answers)[0]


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
def test_a_plain_correction_is_sure_and_names_a_behaviour(text):
    result = judged(text)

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
def test_a_task_or_an_approval_is_far_from_sure(text):
    assert judged(text, reply="On it.").score < 0.35


@pytest.mark.parametrize("text", ["", "Thanks!", "ok, go ahead", "はい、お願いします", "好的，谢谢"])
def test_agreement_is_not_a_correction_however_the_agent_answers(text):
    assert judged(text, reply="You're right, I should have asked. Sorry.").score == 0


@pytest.mark.parametrize(
    "text",
    [
        "still broken",
        "that's wrong",
        "No, that's wrong. It is still broken.",
        "It still doesn't work, same error as before.",
        "No, make the button blue instead",
    ],
)
def test_a_bare_complaint_names_no_behaviour(text):
    result = judged(text, reply="You're right, sorry.")

    assert (result.is_correction, result.names_behaviour) == (True, False)


def test_the_agents_thinking_counts_as_evidence():
    text = "look in the billing account"
    thinking = "The user is pointing out that I incorrectly assumed one account. They're right, I should have checked."
    routine = "The user wants me to look in the billing account. Let me do that."

    assert judged(text, thinking=thinking).score > judged(text, thinking=routine).score


def test_before_the_agent_has_acted_only_a_standing_instruction_is_sure():
    answers = [EarlierAnswer("Don't edit the lock file.", True)]

    assert not judged(answers[0].text, answers, reply="You're right.", after_action=False).is_correction
    assert judged("Always run the linter before pushing.", after_action=False).is_correction


def test_a_result_does_not_depend_on_the_other_turns():
    turns = [said(text) for text in (DOUBTED, "ship it", "but why is the cache still cold after all those changes?")]

    together = [result.score for result in judge_turns(turns)]

    assert together == pytest.approx([judge_turns([turn])[0].score for turn in turns], abs=0.0011)
    assert judge_turns([]) == []


@pytest.mark.parametrize("text", ["\ud800 no \x00", "```\n", "no " * 50_000, "123", "ok " * 300 + "x"], ids=range(5))
def test_any_text_gets_a_score(text):
    assert 0 <= judged(text, [EarlierAnswer(text, True)], reply=text, thinking=text).score <= 1


def test_an_answer_settles_a_turn_in_nearly_the_same_words():
    answered = "hmm, the invoice totals look odd now too"

    assert judged(DOUBTED).is_candidate
    assert judged(DOUBTED, [EarlierAnswer(answered, True)]).is_correction
    assert judged(DOUBTED, [EarlierAnswer(answered, False)]).score < 0.2


def test_unrelated_or_contradictory_answers_change_nothing():
    untaught = judged(DOUBTED)

    assert judged(DOUBTED, [EarlierAnswer("put the logo on the left", True)]) == untaught
    assert judged(DOUBTED, [EarlierAnswer(DOUBTED, True), EarlierAnswer(DOUBTED, False)]) == untaught


def test_a_yes_makes_no_more_than_a_candidate_of_an_ordinary_task():
    assert judged("run the tests", [EarlierAnswer("run the tests", True)]).is_candidate


def test_only_a_no_to_the_same_words_overrules_a_plain_correction():
    text = "Don't edit applied migrations."

    assert judged(text, [EarlierAnswer("Edit applied migrations.", False)]).is_correction
    assert not judged(text, [EarlierAnswer(text, False)]).is_correction


def test_the_weights_are_small_and_hold_only_numbers():
    with np.load(WEIGHTS_FILE) as stored:
        assert {stored[name].dtype.name for name in stored.files} == {"float16"}
    assert WEIGHTS_FILE.stat().st_size < 1_000_000
