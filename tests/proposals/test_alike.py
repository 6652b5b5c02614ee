import pytest

from nido.proposals.editing.rule_comparison import compare_rules, find_duplicates


@pytest.mark.parametrize(
    ("new", "old"),
    [
        ("Run the tests before committing.", "**Always** run tests before you commit"),
        ("Use pnpm, not npm.", "Use pnpm instead of npm."),
        ("Use pnpm, not npm.", "Never use npm."),
        ("Run the tests with `make test` before committing.", "Run the tests before committing."),
        ("Do not edit generated files. Change the schema.", "Never modify generated files."),
        ("コミットする前にテストを実行する。", "コミット前に必ずテストを実行すること"),
        ("提交前运行测试。", "提交之前先运行测试"),
    ],
)
def test_a_rule_that_says_no_more_is_the_same(new, old):
    assert compare_rules(new, ["Keep prices in cents.", old]).same == [1]


@pytest.mark.parametrize(
    ("new", "old"),
    [
        ("Use pnpm.", "Use pnpm, not npm."),
        ("Run the tests before committing.", "Run the tests and the linter before committing."),
        ("Run the tests before committing.", "Run the tests after committing."),
        ("Run the tests before committing.", "Run the tests before pushing."),
        ("Run the tests.", "Write the tests."),
        ("Never push to main.", "Never push."),
        ("Merge main into staging.", "Merge staging into main."),
        ("Use `git branch -d`.", "Use `git branch -D`."),
        ("Use pnpm.", "Only use pnpm."),
        ("Follow the style guide.", "Follow the style guide at https://example.org/style."),
        ("pnpm install 사용", "pnpm install 금지"),
        ("Use pnpm.", "Use pnpm. " * 70 + "Pin every version."),
        ("", ""),
    ],
    ids=lambda text: text[:30],
)
def test_a_rule_that_says_more_or_something_else_is_never_replaced(new, old):
    assert compare_rules(new, [old]).same == []


def test_the_closest_rule_comes_first():
    assert compare_rules("Use pnpm, not npm.", ["Never use npm.", "use pnpm, not npm"]).same == [1, 0]


@pytest.mark.parametrize(
    ("new", "old"),
    [
        ("Use pnpm, not npm.", "Use npm, not pnpm."),
        ("Never mock the database.", "Keep each case short and quick. Mock the database."),
        ("npmではなくpnpmを使う。", "Use npm instead of pnpm."),
    ],
)
def test_an_opposite_rule_is_shown_and_not_replaced(new, old):
    found = compare_rules(new, ["Never use yarn.", old])

    assert (found.same, found.contradicting) == ([], [1])


def test_each_repeat_is_paired_with_its_first_occurrence():
    texts = ["Run the tests.", "不要改 `a`。", "**Always** run tests", "不要改`a`", "run the tests!"]

    assert find_duplicates(texts) == [(0, 2), (1, 3), (0, 4)]


def test_near_misses_and_lead_ins_are_no_duplicates():
    texts = ["Use Python 3.11.", "Use Python 3.12.", "Run `ls -a`.", "Run `ls -A`.", "Skip *.js", "Skip .js"]

    assert find_duplicates([*texts, "For example:", "For example:", "", ""]) == []
