"""The local judge is sure only of plain corrections, and says which of them name a way of working."""

import pytest

from nido.language.words.correction_cues import assess_cues


def judged(text, reply="", kind="prompt", after_action=True):
    return assess_cues(text, reply, kind=kind, after_action=after_action)


@pytest.mark.parametrize(
    "text",
    [
        "No, use pnpm here, not npm.",
        "Use uv instead of pip.",
        "Don't edit applied migrations.",
        "Don’t swallow exceptions.",
        "I told you to run the tests before committing",
        "You forgot to update the changelog",
        "Stop adding comments to every line",
        "From now on write commit messages in English",
        "why did you touch the generated client?",
        "the linter is failing again",
        "We use pnpm in this repo.",
        "yarn, not npm",
        "You're not supposed to modify generated files.",
        "any型は禁止です。",
        "npmじゃなくてpnpmを使って",
        "勝手にコミットしないで",
        "不要用 npm，用 pnpm",
        "你忘了更新文档",
    ],
)
def test_a_plain_correction_of_a_way_of_working_is_sure_without_a_reply(text):
    assessment = judged(text)

    assert (assessment.is_correction, assessment.is_candidate, assessment.names_behaviour) == (True, False, True)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "no problem",
        "no, that's all, thanks",
        "don't worry",
        "Never mind.",
        "Add a CSV export to the orders page.",
        "What happens if the tests fail?",
        "```\nDon't edit this file. You forgot to set a key.\n```",
        "> Don't push to main.\nWhere is that written?",
        "Error: you forgot to call init(). Do not retry.",
        'Change the warning to "Stop editing this file. You forgot to lock it."',
        "Tuesday, not Monday.",
        "Users must verify their email before logging in.",
        "For the first time, the build passed.",
        "这个项目用什么框架？",
        "気にしないで",
        "いや、大丈夫です",
        "不用担心，继续",
    ],
)
def test_courtesies_tasks_and_pasted_text_are_not_even_candidates(text):
    assessment = judged(text)

    assert (assessment.is_correction, assessment.is_candidate) == (False, False)


@pytest.mark.parametrize("text", ["still broken", "that's wrong", "No, make the button blue instead", "don't do that"])
def test_a_bare_complaint_or_a_one_off_names_no_behaviour(text):
    assessment = judged(text, "You're right, sorry.")

    assert (assessment.is_correction, assessment.names_behaviour) == (True, False)


def test_an_admitted_mistake_turns_a_question_into_a_correction():
    question = "Where are the tests for the parser?"

    assert not judged(question, "They are in the tests folder.").is_correction
    assert judged(question, "You're right, I should have written tests first.").is_correction


def test_a_reason_for_refusing_a_tool_call_is_at_least_a_candidate():
    assert judged("the staging database", kind="refusal").is_candidate


def test_before_the_agent_has_acted_only_a_standing_instruction_counts():
    assert judged("Don't edit the lock file.", "You're right.", after_action=False).score == 0
    assert judged("Always run the linter before pushing.", after_action=False).is_correction


def test_a_prohibition_in_a_command_is_part_of_the_task():
    assert not judged("Don't include archived orders.", kind="command").is_correction
