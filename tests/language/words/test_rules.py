"""A drafted rule is one clean imperative line, or nothing."""

import pytest

from nido.language.words.rules import rule_from_correction, rule_from_log


@pytest.mark.parametrize(
    ("text", "rule"),
    [
        ("No, use pnpm here, not npm.", "Use pnpm, not npm."),
        ("We use uv in this repo, not pip.", "Use uv, not pip."),
        ("ugh, I told you not to edit applied migrations!! 😤", "Do not edit applied migrations."),
        ("you forgot to run the linter before committing", "Run the linter before committing."),
        ("Stop adding comments to every line", "Do not add comments to every line."),
        ("From now on write commit messages in English", "Write commit messages in English."),
        ("Please don't use `any`, it hides bugs", "Do not use `any`."),
        ("You pushed without running the tests again.", "Do not push without running the tests."),
        ("Don't push to main. Open a pull request instead.", "Do not push to main. Open a pull request instead."),
        ("When you add a model, always write a migration.", "When you add a model, always write a migration."),
        ("Stop adding comments that repeat the code.", "Do not add comments that repeat the code."),
        ("You should always read a file before editing it.", "Always read a file before editing it."),
        ("pnpm, not npm.", "Use pnpm, not npm."),
        ("Tabs, not spaces!", "Use tabs, not spaces."),
        ("No emojis in commit messages, please.", "Do not use emojis in commit messages."),
        ("Didn't I tell you to use the existing helpers?", "Use the existing helpers."),
        ("I'd rather you didn't amend commits.", "Do not amend commits."),
        ("I don't want you to create markdown files unless I ask.", "Do not create markdown files unless asked."),
        ("For the love of god, stop committing .env files", "Do not commit .env files."),
        ("STOP ADDING COMMENTS TO EVERY PR", "Do not add comments to every PR."),
        ("You should have run the tests before pushing.", "Run the tests before pushing."),
        ("Secrets must never be logged.", "Secrets must never be logged."),
        ("force pushは絶対禁止！", "force pushは禁止。"),
        ("テストをスキップするなって言ったよね。", "テストをスキップしない。"),
        ("本番DBを触ってはいけません。", "本番DBを触らない。"),
        ("テストを消すのはやめてください。", "テストを消さない。"),
        ("何回言えば分かるの、生成ファイルは触らないで。", "生成ファイルは触らない。"),
        ("本番に影響するので、勝手にデプロイしないでほしいです。", "勝手にデプロイしない。"),
        ("不是说了不要删除测试吗？", "不要删除测试。"),
        ("我们这个项目用uv，不用pip。", "用uv，不用pip。"),
        ("また npm 使ってる。npmじゃなくてpnpmを使ってください", "npmではなくpnpmを使う。"),
        ("勝手にコミットしないで", "勝手にコミットしない。"),
        ("今後はコミットメッセージを英語で書いてください", "コミットメッセージを英語で書く。"),
        ("不对，请不要直接修改迁移文件", "不要直接修改迁移文件。"),
    ],
)
def test_a_correction_becomes_an_imperative(text, rule):
    assert rule_from_correction(text, "") == rule


@pytest.mark.parametrize(
    "text",
    [
        "still broken",
        "why did you touch the generated client?",
        "Don't do that.",
        "Don't put it in the shared folder.",
        "Don't commit the schema yet.",
        "Don't make the button blue.",
        "Never link to https://example.com/old",
        "Add a test for the parser.",
        "Don't touch that class.",
        "Don't commit changes that way.",
        "Don't delete the folder before copying it.",
        "No emojis are showing up in the preview.",
        "Tests should be added for the parser.",
        "なんか遅い気がするな。",
        "テストはNGです。",
        "テストが通るようにして。",
        "エラーが出ないようにして。",
        "それは消さないで",
    ],
)
def test_no_rule_is_drafted_where_the_words_give_none(text):
    assert rule_from_correction(text, "") == ""


def test_the_reply_supplies_the_rule_when_the_person_did_not():
    reply = "You're right, I should have written tests first."

    assert rule_from_correction("no tests?", reply) == "Write tests first."
    assert rule_from_correction("Never skip the linter.", reply) == "Never skip the linter."


@pytest.mark.parametrize(
    ("markdown", "rule"),
    [
        ("Ran Black on the changed files:\n\n```sh\nblack a.py\nblack b.py\n```", "Run Black on the changed files."),
        ("Ran:\n\n```bash\nuv sync --frozen\n```", "Run `uv sync --frozen`."),
        ("Pinned the driver and rebuilt the image.", "Pin the driver and rebuild the image."),
        ("- **Check** the port before\n  starting the server.\n- Other.", "Check the port before starting the server."),
        ("The cache was stale. Clear the cache after an upgrade.", "Clear the cache after an upgrade."),
        ("Add to AGENTS.md: Quote every path in shell scripts.", "Quote every path in shell scripts."),
        ("Forgot to run migrations before a deploy", "Run migrations before a deploy."),
        ("Switched from requests to httpx.", "Use httpx, not requests."),
        ("Check that the container is up before seeding.", "Check that the container is up before seeding."),
        ("マイグレーションを手で書き換えない", "マイグレーションを手で書き換えない。"),
        ("提交前运行格式检查", "提交前运行格式检查。"),
    ],
)
def test_a_logged_fix_becomes_an_imperative(markdown, rule):
    assert rule_from_log(markdown) == rule


@pytest.mark.parametrize(
    "markdown",
    [
        "",
        "-",
        "TBD",
        "<!-- Describe the fix here -->",
        "Build failed because the disk was full.",
        "Promote this to `AGENTS.md`.",
        "Use the following:\n\n```python\nretry(3)\n```",
        "適用済みのマイグレーションを直接編集した",
    ],
)
def test_narrative_placeholders_and_housekeeping_give_no_rule(markdown):
    assert rule_from_log(markdown) == ""


def test_a_long_fix_is_cut_between_sentences():
    sentence = "Check the free space on the build volume before each export."

    assert rule_from_log(f"{sentence} " * 9) == " ".join([sentence] * 3)
