"""Lessons files are read by their structure: entries without a date, rules under any label, and titles."""

from datetime import date

import pytest

from nido.formats.logs.entry import Log
from nido.formats.logs.reader import read_log

PIN, UTC = "Always pin the Node version.", "Store every date in UTC."


def read(text, name="lessons.md"):
    return read_log(text.encode(), name)


def titles(text, name="lessons.md"):
    log = read(text, name)
    assert log.problems == []
    return [entry.title for entry in log.entries]


@pytest.mark.parametrize(
    "body",
    [
        f"- {PIN}\n- {UTC}",
        f"1. {PIN}\n\n2. {UTC}",
        f"- [x] **{PIN}**\n  - CI had another.\n- Store every date\n  in UTC.",
        f"> Read this first.\n\n## Builds\n\n- {PIN}\n\n## Date format\n\nSo far:\n\n- {UTC}",
        f"## {PIN}\n\nCI had another.\n\n## {UTC}\n\n- A report was a day off.\n- Convert it on the page.",
        f"## {PIN}\n## {UTC}",
        f"## Builds\n### {PIN}\n**Mistake:** CI had another.\n## Data\n### {UTC}\n- Mistake: a day off",
        f"## {PIN}\n### Fehler\nAlt.\n### Regel\nNeu.\n## {UTC}\n### Fehler\nAlt.\n### Regel\nNeu.",
        f"- **Summary:** {PIN}\n- **Rule:** Use `.nvmrc`.\n- **Summary:** {UTC}\n- **Rule:** Convert late.",
        f"**Summary:** {PIN}\n\n**Rule:** Use `.nvmrc`.\n\n---\n\n**Summary:** {UTC}\n**Rule:** Convert late.",
        f"## How to use this file\n- Add a line after each mistake.\n## Lessons\n- {PIN}\n- {UTC}",
        f"## correction\n{PIN}\n## best_practice\n{UTC}",
        f"- [correction] {PIN}\n- **Best practice:** {UTC}",
        f"- {PIN}\n- 2026-05-04: {UTC}",
    ],
)
def test_lessons_need_no_date_and_no_id(body):
    assert titles(f"# Lessons\n\n{body}\n") == [PIN, UTC]


def test_dated_and_undated_headings_may_share_a_file():
    log = read(f"# Lessons\n## Builds\n### 2026-05-04 Node\n- One.\n- Two.\n### Dates\n{UTC}")

    assert [(each.title, each.logged) for each in log.entries] == [("Node", date(2026, 5, 4)), ("Dates", None)]


@pytest.mark.parametrize(
    ("name", "title"),
    [("LESSONS_LEARNED.md", "Shop"), ("notes.md", "📚 Lessons learned — Shop"), ("LEARNINGS.md", "Erkenntnisse")],
)
def test_the_name_or_the_title_declares_a_lessons_file(name, title):
    assert titles(f"# {title}\n\n- {PIN}\n", name) == [PIN]


@pytest.mark.parametrize(
    ("name", "title"),
    [
        ("README.md", "Lessons"),
        ("todo.md", "Plan: import lessons"),
        ("lesson-plan.md", "Lesson 3"),
        ("machine-learning.md", "Machine learning"),
        ("errors.md", "Errors"),
    ],
)
def test_an_ordinary_document_has_no_entries(name, title):
    log = read(f"# {title}\n\n- {PIN}\n\n## Lessons\n\n- {UTC}\n\n## Set up\n\nRun `make`.", name)

    assert (log.entries, log.is_recognised) == ([], False)


@pytest.mark.parametrize(
    "body",
    [
        "- None yet.",
        "## Entry template\n- Mistake: what went wrong\n- Rule: what to do\n## Lessons\n<!-- below -->",
        "## YYYY-MM-DD: title\n**Mistake:** what went wrong",
        "## Title\n**Mistake:** [what went wrong]\n**Rule:** <what to do>",
        "- Date:\n- Mistake: …\n- Rule: …",
        "Read it:\n- at the start of a task\n## Builds\n## Data",
        "- [Builds](#builds)\n## Builds",
        "```\n## [LRN-YYYYMMDD-XXX] category\n```\n## Promotion\n- Move a proven lesson to a rule file.",
    ],
)
def test_templates_and_guides_are_no_lessons(body):
    assert read(f"# Lessons\n\n{body}\n").entries == []


def test_an_empty_lessons_file_is_no_problem():
    assert read("# Lessons\n\nAppend new entries below.\n") == Log()


@pytest.mark.parametrize("form", ["**{}:** {}", "- **{}**: {}", "{} : {}", "#### {}\n{}", "**{}**\n> {}"])
@pytest.mark.parametrize(
    ("story", "rule"),
    [
        (("Kontext", "Der Bericht war falsch."), ("Regel", "Zeiten immer in UTC speichern.")),
        (("Contexte", "Le rapport était faux."), ("Règle", "Toujours stocker les dates en UTC.")),
        (("Ошибка", "Отчёт был неверным."), ("Правило", "Всегда хранить даты в UTC.")),
        (("Problem", "Het verslag was fout."), ("Rule", "Bewaar tijden altijd in UTC.")),
    ],
)
def test_a_rule_is_found_under_a_label_in_any_language(form, story, rule):
    parts = "\n\n".join(form.format(*part) for part in [story, rule, ("Dateien", "`a.py`, `b.py`, `c.py`")])

    (entry,) = read(f"### 2026-05-04 UTC-Fehler\n\n{parts}\n").entries

    assert entry.rule == rule[1]


@pytest.mark.parametrize(
    "body",
    [
        "**Kontext:** Der Bericht war falsch.",
        "**Why:** The report was wrong.\n\n**Impact:** It took the whole day.",
        "**Status**: wont_fix\n\n**Kontext:** Der Bericht war falsch.\n\n**Regel:** Zeiten in UTC speichern.",
    ],
)
def test_a_story_or_a_rejected_fix_is_no_rule(body):
    assert read(f"## 2026-05-04 Bericht\n\n{body}\n").entries[0].rule == ""


@pytest.mark.parametrize("heading", ["correction", "Best-Practice (high)", "correction + insight", "team_habit"])
@pytest.mark.parametrize("body", ["### Summary\n", "**Category**: correction\n\n### Suggested Action\n", ""])
def test_a_category_is_never_the_title(heading, body):
    assert titles(f"## [LRN-20260504-001] {heading}\n\n{body}{PIN}\n") == [PIN]


def test_an_entry_with_only_a_category_goes_by_its_id():
    assert titles("## [LRN-20260504-001] correction\n\n**Status**: pending\n") == ["LRN-20260504-001"]
