"""Heal, error and learning logs are read as people really write them."""

import json
from datetime import date
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nido.formats.logs.entry import EntryKind, Log
from nido.formats.logs.reader import MAX_LOG_BYTES, read_log

PUBLIC_DATA = Path(__file__).parents[4] / "shared" / "data"
HEAL = """\
## [HEAL-20260903-001] stale_lockfile

**Logged**: 2026-09-04T23:30:00-07:00
**Status**: verified

### Failure
The install stopped.

### Fix
Regenerated the lockfile.

### Verification
```sh
pnpm install
```

### Metadata
- Related Files: `package.json`, web/app.ts (new)
- Pattern-Key: env.lockfile
- Recurrence-Count: 3 (2 this week)
- First-Seen / Last-Seen: 2026-09-01 / 2026-09-18
- Task-ID: t-7
"""
HANDOFF = """
### Handoff
- **Promoted To**: CLAUDE.md (2026-09-20)
- **Promotion Target**: CLAUDE.md
- **Distilled Rule**: Install with a frozen lockfile.
"""
LATER = HEAL.replace("-001", "-002")


def read(text, name="notes.md"):
    return read_log(text.encode(), name)


def only_entry(text, name="notes.md"):
    (entry,) = read(text, name).entries
    return entry


def facts(log):
    return [(each.entry_id, each.status, each.pattern_key, each.declared_count, each.logged) for each in log.entries]


def test_a_heal_is_read_in_full():
    log = read(f"# Heals\n\n{HEAL}\n---\n")

    (entry,) = log.entries
    assert log.problems == []
    assert facts(log) == [("HEAL-20260903-001", "verified", "env.lockfile", 3, date(2026, 9, 4))]
    assert (entry.kind, entry.line, entry.title, entry.task_id) == (EntryKind.HEAL, 3, "stale_lockfile", "t-7")
    assert (entry.first_seen, entry.last_seen) == (date(2026, 9, 1), date(2026, 9, 18))
    assert (entry.summary, entry.fix) == ("The install stopped.", "Regenerated the lockfile.")
    assert entry.verification == "```sh\npnpm install\n```"
    assert entry.related_files == ("package.json", "web/app.ts")
    assert entry.text == HEAL.strip()
    assert entry.applied_as == ""


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("**Status**: verified", "- Status: Verified ✅ (twice)"),
        ("**Status**: verified", "**Status:** `verified`"),
        ("**Status**: verified", "`Status: verified`"),
        ("**Status**: verified", "**状态**：已验证"),
        ("**Status**: verified", "\x1b[32m**Status**: verified\x1b[0m"),
        ("\n**Status**", " | **Status**"),
        ("## [HEAL-20260903-001]", "### HEAL-20260903-001:"),
        ("## [HEAL-20260903-001]", "##［HEAL-２０２６０９０３-001］"),
        ("## [HEAL-20260903-001] stale_lockfile", "**[HEAL-20260903-001] stale_lockfile**"),
        ("### ", "## "),
        ("### Failure\n", "**Failure**: "),
        ("### Failure", "### 问题"),
        ("### Failure", "### Failure / Diagnosis"),
        ("### Fix", "### Fix\n<script>\n# pasted output"),
        ("Regenerated", "The `Pattern-Key: other` was wrong.\n- Status: 500\n- Date: soon\n\nRegenerated"),
        ("3 (2 this week)", "３（今週 ２ 回）"),
    ],
)
def test_the_way_that_an_entry_is_typed_changes_nothing(old, new):
    log = read(HEAL.replace(old, new))

    assert facts(log) == facts(read(HEAL))
    assert (log.entries[0].heading, log.entries[0].summary) == ("stale_lockfile", "The install stopped.")
    assert log.problems == []


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp932", "gbk"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_encoding_and_line_ends_change_nothing(encoding, line_end):
    text = HEAL.replace("The install stopped.", "安装中止。")

    log = read_log(text.replace("\n", line_end).encode(encoding), "HEALS.md")

    assert log.entries == read(text).entries
    assert ["not UTF-8" in problem.message for problem in log.problems] == ([] if encoding == "utf-8-sig" else [True])


def test_valid_utf8_is_read_however_damaged_its_text():
    log = read(HEAL + "\n## Notes\n\n" + "\ufffd\x01" * 2000)

    assert (len(log.entries), log.problems) == (1, [])


@pytest.mark.parametrize(
    "day",
    [
        "2026/9/4",
        "2026年9月4日",
        "２０２６－０９－０４",
        "20260904",
        "Sep 4, 2026",
        "4th September 2026",
        "04.09.2026",
        "令和8年9月4日",
    ],
)
def test_usual_date_spellings_are_read(day):
    assert only_entry(HEAL.replace("2026-09-04T23:30:00-07:00", day)).logged == date(2026, 9, 4)


@pytest.mark.parametrize(
    ("old", "new", "line", "complaint"),
    [
        ("2026-09-04T", "04/10/2026 ", 3, "could be 2026-04-10 or 2026-10-04"),
        ("2026-09-04T", "2026-02-30 ", 3, "not a day of the calendar"),
        ("2026-09-04T", "yesterday ", 3, "not a date"),
        ("3 (2 this week)", "many", 20, "not a count"),
        ("3 (2 this week)", "2-3", 20, "not a count"),
        ("3 (2 this week)", "9" * 5000, 20, "not a count"),
    ],
)
def test_an_unreadable_value_is_reported_and_the_entry_is_still_read(old, new, line, complaint):
    log = read(HEAL.replace(old, new))

    (problem,) = log.problems
    assert (len(log.entries), problem.line) == (1, line)
    assert complaint in problem.message


def test_the_id_or_another_date_settles_an_ambiguous_one():
    assert only_entry(HEAL.replace("2026-09-04T", "09/03/2026 ")).logged == date(2026, 9, 3)
    assert only_entry(HEAL.replace("2026-09-04T", "04/10/2026 ").replace("2026-09-18", "18/10/2026")).logged.month == 10


def test_without_logged_the_day_comes_from_the_id():
    assert only_entry("## [ERR-20260105-A7F2] build\nIt broke.").logged == date(2026, 1, 5)


def test_a_heading_that_is_only_a_category_gives_way_to_the_summary():
    entry = only_entry("## [LRN-20260105-1] best_practice\n### Summary\nUse pnpm,\nnot npm.\n\nMore.")

    assert (entry.heading, entry.title) == ("best_practice", "Use pnpm, not npm.")


def test_a_resolution_overrides_a_status_left_pending():
    assert only_entry(HEAL.replace("verified", "pending") + "### Resolution\n- Status: resolved").status == "resolved"


def test_a_handoff_is_a_patch_unless_it_went_into_a_skill():
    entry = only_entry(HEAL + HANDOFF)

    assert (entry.applied_as, entry.applied_on) == ("patched", date(2026, 9, 20))
    assert (entry.rule, entry.suggested_destination) == ("Install with a frozen lockfile.", "CLAUDE.md")
    assert only_entry(HEAL + HANDOFF.replace("CLAUDE.md", "new-skill")).applied_as == "structured"
    assert only_entry(HEAL.replace("verified", "promoted")).applied_as == "patched"
    assert only_entry(HEAL.replace("verified", "promoted_to_skill")).applied_as == "structured"


def test_entries_that_share_an_id_stay_apart():
    assert [entry.line for entry in read(HEAL + HEAL).entries] == [1, 23]


@pytest.mark.parametrize("between", ["\n---\n", "\n"])
def test_an_entry_that_lost_its_heading_is_its_own_entry(between):
    first, second = read(
        HEAL + between + "**Logged**: 2026-10-01\n**Status**: abandoned\n### Failure\nNo disk."
    ).entries

    assert first.text == HEAL.strip()
    assert (second.kind, second.title, second.status) == (EntryKind.HEAL, "No disk.", "abandoned")


@pytest.mark.parametrize(
    "opening",
    [
        "## 2026-09-04 Slow tests",
        "## [2026-09-04] Slow tests",
        "### 2026-09-04 10:30 UTC — Slow tests",
        "- **2026-09-04**: Slow tests",
    ],
)
def test_a_dated_entry_needs_no_id(opening):
    log = read(f"# Log\n\n{opening}\n  They used the network.\n\n{opening}\n  Again.", "ERRORS.md")

    entry = log.entries[0]
    assert len(log.entries) == 2
    assert (entry.kind, entry.title, entry.logged) == (EntryKind.ERROR, "Slow tests", date(2026, 9, 4))
    assert entry.summary == "They used the network."


@pytest.mark.parametrize("zone", [" +09:00", "+09:00", " -07:00", " +0900", " (+09:00)", " UTC+9"])
def test_a_zone_without_a_time_is_not_part_of_the_title(zone):
    entry = only_entry(f"## 2026-07-06{zone} - off\nIt was.")

    assert (entry.title, entry.logged) == ("off", date(2026, 7, 6))


@pytest.mark.parametrize("opener", ["```sh", "<!--"])
def test_a_block_still_open_at_the_end_of_the_file_is_reported(opener):
    log = read(f"## 2026-07-06 Build\n{opener}\nmake\n")

    (problem,) = log.problems
    assert (len(log.entries), problem.line) == (1, 2)
    assert problem.message.endswith("is never closed. It was read up to line 3.")


@pytest.mark.parametrize("head", ["", "Things that we found out.\n\n", "**Statuses**: pending | resolved\n\n"])
@pytest.mark.parametrize(("bullet", "between"), [("", " "), ("", "\n"), ("", "\n\n"), ("- ", "\n"), ("1. ", "\n")])
def test_lessons_straight_under_the_title_are_no_introduction(head, bullet, between):
    lessons = ["Always install with pnpm.", "The tests need Redis.", "Migrations go before the deploy."]

    (problem,) = read(f"# Notes\n\n{head}" + between.join(bullet + each for each in lessons)).problems

    assert problem.line == 3 + head.count("\n")
    assert "no entry" in problem.message


def test_days_inside_an_entry_open_no_other():
    assert len(read(HEAL + "### 2026-09-10 update\n- 2026-09-11: seen again").entries) == 1


@pytest.mark.parametrize("later", [LATER, LATER.replace("```sh", "```"), LATER.replace("```", ""), ""])
def test_an_unclosed_fence_swallows_nothing(later):
    log = read(HEAL.replace("install\n```", "install") + later)

    assert facts(log) == facts(read(HEAL + later))
    assert [problem.line for problem in log.problems] == [13]


def test_an_unclosed_comment_swallows_nothing():
    assert len(read(f"<!-- newest first\n\n{HEAL}").entries) == 1


@pytest.mark.parametrize(
    "text",
    [
        "",
        "# Errors\n\nWhat went wrong here.\n\n---\n",
        "# Errors\n\nBroken builds and failed commands.\n\nAppend new entries below. Keep them short.\n",
        "# Learnings\n\nUse this file for what the team finds out.\nNewest first.\n",
        "# Heals\n\n**Areas**: web | api\n\n- `verified`: the fix was seen to work\n",
        "# Heals\n\n**Statuses**: verified | abandoned\n",
        f"# Heals\n\n<!--\n{HEAL}-->\n",
        f"# Heals\n\n## Format\n\n````markdown\n{HEAL}````\n",
        "# Log\n\n## [ERR-YYYYMMDD-XXX] name\n\n**Logged**: ISO-8601\n**Status**: pending\n\n### Summary\nOne line\n",
        "# Log\n\n## YYYY-MM-DD: title\n\nWhat happened\n",
    ],
)
def test_an_empty_log_has_no_entry_and_no_problem(text):
    assert read(text) == Log()


@pytest.mark.parametrize("text", ["Hello.", "# Notes\n\n- Use pnpm.\n", "# Notes\n\n## Builds\nUse pnpm.\n"])
def test_content_without_an_entry_is_reported(text):
    (problem,) = read(text).problems

    assert "no entry" in problem.message


def test_secrets_and_nul_never_reach_an_entry():
    entry = only_entry(HEAL.replace("The install", "With ghp_" + "a1" * 18 + "\0 it"))

    assert entry.summary == "With [REDACTED] it stopped."
    assert "ghp_" not in entry.text


@pytest.mark.parametrize(
    ("data", "complaint"),
    [
        (b"a" * (MAX_LOG_BYTES + 1), "larger than 5 MB"),
        (b"\n" * 100_001, "more than 100,000 lines"),
        (b"".join(b"  " * depth + b"- a\n" for depth in range(60)), "nested more than 20"),
        (b"## [ERR-20260101-1] a\n```sh\n" * 60, "never closed"),
        (bytes(range(256)) * 9, "not a text file"),
    ],
    ids=["size", "lines", "nesting", "fences", "binary"],
)
def test_a_file_past_a_limit_is_refused_with_the_reason(data, complaint):
    log = read_log(data, "ERRORS.md")

    assert log.entries == []
    assert complaint in log.problems[0].message


def test_one_absurd_line_does_not_stop_the_rest():
    assert len(read(HEAL + "> " * 5000 + "\n" + LATER).entries) == 2


PIECES = [
    *(HEAL + HANDOFF).splitlines(),
    *"#>-*`：/\0\r\t\ufeff",
    "\n",
    "\n",
    "<!--",
    "- 再発回数: 2",
    "- 構造修正:",
    "## ",
]
SCRAMBLED = st.lists(st.tuples(st.sampled_from(PIECES) | st.text(max_size=4), st.sampled_from(["", "\n"])), max_size=30)


@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(
    st.binary() | SCRAMBLED.map(lambda lines: "".join(map("".join, lines)).encode()),
    st.sampled_from(["", "ledger.md", "lessons.md"]),
)
def test_no_input_crashes_the_reader(data, name):
    for entry in read_log(data, name).entries:
        assert b"\0" not in entry.text.encode()


@pytest.mark.skipif(not PUBLIC_DATA.is_dir(), reason="the public logs are not beside this checkout")
def test_public_logs_give_exactly_their_known_entries():
    columns = ("path", "line", "entry_id", "status", "pattern_key", "declared_count", "logged")
    rows = map(json.loads, (PUBLIC_DATA / "logs-entries.jsonl").read_text(encoding="utf-8").splitlines())
    logs = {
        f"{path.parent.name}/{path.name}": read_log(path.read_bytes(), path.name)
        for path in PUBLIC_DATA.glob("logs/*/*")
    }

    assert {
        (path, each.line, each.entry_id, each.status, each.pattern_key or None, each.declared_count, str(each.logged))
        for path, log in logs.items()
        for each in log.entries
    } == {tuple(row[column] or ("" if column == "entry_id" else None) for column in columns) for row in rows}
    assert not any(log.problems for log in logs.values())
