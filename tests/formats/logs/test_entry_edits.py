"""An edit is pinned to its entry, and leaves every other byte of the log as it was."""

from datetime import date

import pytest

from nido.formats.encoding import Uneditable
from nido.formats.logs.heals.editing import add_handoff, approve_skill_review
from nido.formats.logs.heals.skill_review import skill_review_in
from nido.formats.logs.ledger.editing import apply_edit, sync_entry
from nido.formats.logs.reader import read_log

DAY = date(2026, 8, 9)
ENTRY = {"entry_id": "HEAL-20260302-001", "heading": "locale", "day": DAY}
RULE = {"target": "CLAUDE.md", "rule": "Generate the locale."}
HEAL = "## [HEAL-20260302-001] locale\n\n**Status**: verified\n\n### Fix\nSet DB_PASSWORD=hunter2hunter2 first."
HANDOFF = (
    "\n\n### Handoff\n\n- **Promoted To**: CLAUDE.md (2026-08-09)\n- **Promotion Target**: CLAUDE.md"
    "\n- **Distilled Rule**: Generate the locale."
)
OTHER = "\n\n---\n\n## [HEAL-20260302-001] fonts\n\n### Fix\n安装缺少的字体文件。\n"
REVIEW = f"{HEAL}\n\n### Skill Review Proposal\n- Skill path: skills/ship/SKILL.md\n"
LEDGER = """\
## 型を直さない

- **再発回数**： ２ （同じ日に 5 回）
- 初出: 2026/05/03 / 最新: 2026/06/18
- ステータス: 未対応
"""
AS_IT_IS = {"count": 2, "last_seen": date(2026, 6, 18), "status": "open"}


def entries(data):
    return read_log(data, "log.md").entries


@pytest.mark.parametrize(
    "saved",
    [
        lambda entry: entry.encode(),
        lambda entry: (entry + OTHER).replace("\n", "\r\n").encode("utf-8-sig"),
        lambda entry: (entry + OTHER).encode("utf-16"),
        lambda entry: f"# 修复记录\n\n{entry}".encode() + OTHER.encode("gbk"),
    ],
)
def test_a_handoff_changes_no_other_byte(saved):
    edit = add_handoff(saved(HEAL), **ENTRY, **RULE)

    assert apply_edit(saved(HEAL), edit) == saved(HEAL + HANDOFF)
    assert "hunter2" not in edit.before + edit.after


@pytest.mark.parametrize(
    "text",
    [
        HEAL,
        "### [LRN-20260302-001] correction\n**Summary**: Wrong port.\n",
        "## [ERR-20260302-001] build\n### Error\n```\nnever closed\n",
        "- 2026-03-02 Wrong port\n- 2026-03-03 Wrong host\n",
        f"{REVIEW}- Approval: pending\n",
    ],
)
@pytest.mark.parametrize(("target", "applied_as"), [("AGENTS.md", "patched"), ("skills/a/SKILL.md", "structured")])
def test_a_handoff_reads_back_and_is_added_once(text, target, applied_as):
    first, *rest = entries(text.encode())
    handoff = {"entry_id": first.entry_id, "heading": first.heading, "day": DAY, "target": target, "rule": "Ask."}

    edited = apply_edit(text.encode(), add_handoff(text.encode(), **handoff))

    first, *after = entries(edited)
    assert (first.applied_as, first.applied_on, first.rule) == (applied_as, DAY, "Ask.")
    assert [each.text for each in after] == [each.text for each in rest]
    assert add_handoff(edited, **handoff) is None


def test_an_edit_outlives_other_entries_changes_but_not_its_own():
    edit = add_handoff(HEAL.encode(), **ENTRY, **RULE)

    assert apply_edit(f"{OTHER}\n{HEAL}\n".encode(), edit) == f"{OTHER}\n{HEAL}{HANDOFF}\n".encode()
    assert apply_edit(HEAL.replace("verified", "abandoned").encode(), edit) is None
    assert add_handoff(OTHER.encode(), **ENTRY, **RULE) is None


def test_entries_with_one_id_and_heading_are_told_apart_by_their_text_and_never_guessed():
    data = f"{HEAL} Twice.\n\n{HEAL}".encode()

    with pytest.raises(Uneditable, match="Several entries"):
        add_handoff(data, **ENTRY, **RULE)
    assert apply_edit(data, add_handoff(data, **ENTRY, **RULE, text=entries(data)[1].text)) == data + HANDOFF.encode()


@pytest.mark.parametrize(
    ("pending", "approved"),
    [
        ("`Approval: pending` / `Application: proposed`", "`Approval: approved @` / `Application: applied @`"),
        ("* **Approval:** `pending`", "* **Approval:** `approved @`\n* **Application:** applied @"),
        ("- 审批：待批准\n- 应用：已提议", "- 审批：已批准 @\n- 应用：已应用 @"),
    ],
)
def test_approving_a_skill_review_keeps_its_style_and_promotes_nothing(pending, approved):
    data = (REVIEW + pending + OTHER).encode()

    edited = apply_edit(data, approve_skill_review(data, **ENTRY))

    assert edited.decode() == REVIEW + approved.replace("@", "(2026-08-09)") + OTHER
    assert (entries(edited)[0].status, entries(edited)[0].applied_as) == ("verified", "")
    assert not skill_review_in(entries(edited)[0].text).is_pending
    assert approve_skill_review(edited, **ENTRY) is None


def test_a_changed_line_keeps_its_encoding_in_a_mixed_file():
    def saved(decision):
        return f"# 修复记录\n\n{REVIEW}".encode() + (decision + OTHER).encode("gbk")

    data = saved("- 审批：待批准\n- 应用：已提议")

    edited = apply_edit(data, approve_skill_review(data, **ENTRY))

    assert edited == saved("- 审批：已批准 (2026-08-09)\n- 应用：已应用 (2026-08-09)")


def synced(text, heading, **values):
    return apply_edit(text.encode(), sync_entry(text.encode(), heading, **values)).decode()


def test_a_ledger_that_says_the_same_in_its_own_way_needs_no_sync():
    assert sync_entry(LEDGER.encode(), "型を直さない", **AS_IT_IS) is None
    assert sync_entry(LEDGER.encode(), "Absent", count=9, last_seen=DAY, status="open") is None


def test_a_sync_keeps_the_language_the_digits_and_the_remark():
    values = {"count": 12, "last_seen": DAY, "status": "patched", "applied_on": DAY, "destination": "a_b.md"}

    text = synced(LEDGER, "型を直さない", **values)

    expected = LEDGER.replace("２", "１２").replace("06/18", "08/09").replace("未対応", "patched")
    assert text == expected + "- **反映実績**： 2026-08-09 a_b.md\n"
    assert sync_entry(text.encode(), "型を直さない", **values) is None


def test_a_sync_adds_missing_lines_and_leaves_applied_alone():
    text = "## Pin it\n\n* Structural fix: -\n* Applied: 2026-01-01 CLAUDE.md"

    assert synced(text, "Pin it", **AS_IT_IS) == f"{text}\n* Recurrence: 2\n* Last seen: 2026-06-18\n* Status: open"


@pytest.mark.parametrize("days", ["2026-01-02", "2026-01-02 / 2026-03-04", "２０２６年１月２日 … 2026年3月4日"])
def test_a_sync_keeps_the_first_day_of_a_shared_line(days):
    text = f"## Pin it\n\n- Recurrence: 1,200 times\n- First seen / Last seen: {days}\n- Structural fix: -\n"

    (entry,) = entries(synced(text, "Pin it", **AS_IT_IS).encode())

    assert (entry.declared_count, entry.first_seen, entry.last_seen) == (2, date(2026, 1, 2), date(2026, 6, 18))
