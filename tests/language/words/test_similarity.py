"""Texts join only on strong evidence of one behaviour."""

from itertools import combinations

import pytest

from nido.language.words.similarity import are_opposed, extract_terms, score_similarity

SAME_BEHAVIOUR = [
    [
        "Use pnpm, not npm.",
        "Do not use npm; use pnpm.",
        "Use pnpm instead of npm for installs.",
        "Always use pnpm, never npm.",
        "Used npm instead of pnpm",
        "npmではなくpnpmを使う。",
        "不要用 npm，用 pnpm。",
    ],
    ["Use uv, not pip.", "Prefer uv over pip."],
    [
        "Run the tests before committing.",
        "Always run tests before you commit.",
        "Never commit without running the tests.",
        "run_tests_before_commit",
        "コミットする前に必ずテストを実行する。",
    ],
    ["Run the linter before committing.", "Before you commit, run lint."],
    ["Run the tests before pushing."],
    ["Commit the tests."],
    ["Do not edit applied migrations.", "Never modify an applied migration.", "Edited an applied migration"],
    ["Do not push to main.", "Do not push to main. Open a pull request instead."],
    ["Never force push to main."],
    ["Ask before adding dependencies.", "Do not add dependencies without asking."],
    ["Ask before removing dependencies."],
    ["Do not hardcode secrets.", "Never hard-code secrets.", "Secrets must never be hardcoded."],
    ["No emojis in commit messages.", "Do not put emoji in commit messages."],
    ["Do not use `any`."],
    ["the linter is failing"],
    ["CI is red again"],
]


@pytest.mark.parametrize("wordings", SAME_BEHAVIOUR)
def test_wordings_of_one_behaviour_join_in_either_order(wordings):
    for a, b in combinations(wordings, 2):
        assert (
            score_similarity(extract_terms(a), extract_terms(b))
            == score_similarity(extract_terms(b), extract_terms(a))
            > 0
        ), (a, b)


def test_different_behaviours_stay_apart():
    for one, other in combinations(SAME_BEHAVIOUR, 2):
        assert [(a, b) for a in one for b in other if score_similarity(extract_terms(a), extract_terms(b))] == []


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ("Use pnpm, not npm.", "Use npm, not pnpm."),
        ("No emojis in commit messages.", "Use emojis in commit messages."),
        ("Never commit without asking.", "Do not ask before committing."),
        ("Always squash commits.", "Never squash commits."),
        ("Rebase before testing.", "Test before rebasing."),
    ],
)
def test_contrary_rules_are_opposed_and_never_alike(a, b):
    assert are_opposed(extract_terms(a), extract_terms(b))
    assert are_opposed(extract_terms(b), extract_terms(a))
    assert score_similarity(extract_terms(a), extract_terms(b)) == 0
    assert extract_terms(a).key != extract_terms(b).key


def test_the_key_ignores_trivial_differences():
    assert (
        extract_terms("Use pnpm, not npm.").key
        == extract_terms("please use `PNPM` instead of npm!").key
        == "+pnpm -npm"
    )


@pytest.mark.parametrize("text", ["", "still broken", "that's wrong", "best_practice", "research"])
def test_a_bare_complaint_or_a_category_has_nothing_to_group_on(text):
    assert extract_terms(text).terms == frozenset()
    assert score_similarity(extract_terms(text), extract_terms(text)) == 0
