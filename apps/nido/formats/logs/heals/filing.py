"""Putting a heal into a log's bytes: as a new entry, or into the entry that has its key. No other byte changes."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import date

from nido.formats.encoding import Uneditable
from nido.formats.logs.entry import EntryEdit, EntryKind, LogEntry
from nido.formats.logs.heals import rendering
from nido.formats.logs.heals.proof import proof_of
from nido.formats.logs.heals.reading import read_learnings
from nido.formats.logs.heals.rendering import NewHeal, Status
from nido.formats.logs.ledger.reading import ledger_blocks
from nido.formats.logs.markdown.field_writing import in_same_emphasis, with_value
from nido.formats.logs.markdown.fields import Field
from nido.formats.logs.markdown.outline import Unreadable, redacted_outline
from nido.formats.logs.markdown.sections import sections_of, stored_entry
from nido.formats.logs.markdown.splice import appended, edit_of, spliced
from nido.formats.logs.markdown.values import ValueReader
from nido.formats.logs.vocabulary import FIELDS

_NAME = "HEALS.md"
_ACCOUNT = {"failure", "cause", "fix", "verification"}


@dataclass(frozen=True)
class Filing:
    data: bytes
    entry: LogEntry  # as the reader gives it back


def id_for(data: bytes, key: str, day: date) -> str:
    entries = _entries(data)
    known = _known(entries, key)
    return known.entry_id if known and known.entry_id else _new_id(entries, day)


def with_heal(data: bytes, heal: NewHeal, is_recurrence: bool = True) -> Filing:
    """`is_recurrence` is false when this very failure was filed before. May raise Uneditable."""
    entries, count = _entries(data), 1
    if known := _known(entries, heal.key):
        count = max(each.declared_count or 1 for each in entries if _has_key(each, heal.key)) + is_recurrence
        # An entry that cannot be edited is continued in a new one, which the format allows: counts are cumulative.
        with suppress(Uneditable):
            lines, start = _updated(known, heal, count).split("\n"), known.line - 1
            end = start + known.text.count("\n") + 1
            edit = edit_of(data, redacted_outline(data), known.heading, start, end, lines)
            return _read_back(spliced(data, start, edit), heal, count, entries.index(known), len(entries))
    text = rendering.entry_text(heal, _new_id(entries, heal.time.date()), count, known.entry_id if known else "")
    edit = EntryEdit(heal.key, "", text if data.strip() else f"# Heals\n\n{text}")
    return _read_back(appended(data, edit), heal, count, len(entries), len(entries) + 1)


def _entries(data: bytes) -> list[LogEntry]:
    try:
        outline = redacted_outline(data)
    except Unreadable as refusal:
        raise Uneditable(f"{_NAME} cannot be read. {refusal}") from None
    if ledger_blocks(outline):
        raise Uneditable(f"{_NAME} is written as a failure ledger, so a heal cannot be added to it.")
    return read_learnings(outline, _NAME, ValueReader.for_lines(outline.lines))


def _has_key(entry: LogEntry, key: str) -> bool:
    return entry.kind is EntryKind.HEAL and entry.pattern_key.casefold() == key.casefold()


def _known(entries: list[LogEntry], key: str) -> LogEntry | None:
    same = [each for each in entries if _has_key(each, key)]
    return max(same, key=lambda each: (each.declared_count or 1, each.line), default=None)


def _is_proven(entry: LogEntry) -> bool:
    return proof_of(entry.text, entry.status).grade == "sound"


def _new_id(entries: list[LogEntry], day: date) -> str:
    prefix = f"HEAL-{day:%Y%m%d}-"
    taken = [int(found[1]) for each in entries if (found := re.fullmatch(rf"{prefix}(\d{{1,6}})", each.entry_id))]
    return f"{prefix}{max(taken, default=0) + 1:03}"


def _updated(known: LogEntry, heal: NewHeal, count: int) -> str:
    text, day, fix = known.text, heal.time.date(), rendering.inline(heal.fix)
    values = {"Recurrence-Count": str(count), "Last-Seen": str(max(day, known.last_seen or day))}
    is_better = heal.status is Status.VERIFIED and not _is_proven(known)
    if is_better or known.status in (Status.PENDING, Status.ABANDONED):
        text = _retold(known, heal)
        values |= {} if known.status.startswith("promoted") else {"Status": heal.status}
    elif heal.status is not Status.VERIFIED or " ".join(fix.split()) not in " ".join(text.split()):
        tried = "".join(f" Tried: {rendering.inline(each)}" for each in heal.attempts)
        note = f"On {day}, {heal.status} for {rendering.span(heal.command)}. The fix: {fix}{tried}"
        text += f"\n\n### Seen again\n\n{note}"
    for label, value in values.items():
        text = _with_field(text, label, value)
    additions = [rendering.artifacts_section(tuple(path for path in heal.artifacts if f"`{path}`" not in text))]
    if (proposal := rendering.skill_section(heal)) and not _is_waiting(proposal, text):
        additions.append(proposal)
    return "\n\n".join(filter(None, [text, *additions]))


def _is_waiting(proposal: str, text: str) -> bool:
    """Whether the entry has this change to this skill, still undecided. Its evidence and limits may differ."""
    bare_proposal, bare_text = (re.sub(r"(?m)^- (?:Evidence|Limits): .*\n", "", each) for each in (proposal, text))
    return bare_proposal in bare_text


def _retold(known: LogEntry, heal: NewHeal) -> str:
    """The new account takes the place of the old, which stays below it as a quotation."""
    outline, span = stored_entry(known.text)
    sections = sections_of(outline, span)
    old = [each for each in sections if _ACCOUNT & set(each.names) or outline.lines[each.start] == "### What was tried"]
    gone = {line for each in old for line in range(each.start, each.end)}
    if not old or span.level != 2:
        raise Uneditable("The entry has no sections to replace.")
    account, earlier = rendering.account(heal), "\n".join(outline.lines[line] for line in sorted(gone)).strip()
    if earlier == account:
        return known.text
    history = f"### Before {heal.time.date()}\n\nThe entry was {known.status or 'unproven'}, and read:"
    after = [outline.lines[line] for line in range(old[0].start, span.end) if line not in gone]
    quoted = rendering.fenced(re.sub(r"(?m)^### (.*)", r"[\1]", earlier))
    return "\n".join([*outline.lines[: old[0].start], account, "", history, "", quoted, "", *after]).rstrip("\n")


def _with_field(text: str, label: str, value: str) -> str:
    outline, span = stored_entry(text)
    lines, fields = outline.lines, outline.fields(span.body, span.end, FIELDS)

    def first(name: str) -> Field | None:
        return next((each for each in fields if each.name == name), None)

    if written := first({"Status": "status", "Recurrence-Count": "count", "Last-Seen": "last_seen"}[label]):
        lines[written.line] = with_value(lines[written.line], written, in_same_emphasis(written.value, value))
    elif label == "Last-Seen" and (both := first("both_seen")):
        lines[both.line] = with_value(lines[both.line], both, f"{both.value.split(' / ')[0]} / {value}")
    elif label != "Status" and (key := first("pattern_key")):
        lines.insert(key.line + 1, f"- {label}: {value}")
    else:
        lines.insert(span.body, f"**{label}**: {value}")
    return "\n".join(lines)


def _read_back(data: bytes, heal: NewHeal, count: int, index: int, total: int) -> Filing:
    entries = _entries(data)
    if len(entries) == total and _has_key(entry := entries[index], heal.key) and entry.declared_count == count:
        is_as_told = heal.status is not Status.VERIFIED or _is_proven(entry)
        if is_as_told:
            return Filing(data, entry)
    raise Uneditable(f"The entry could not be read back from {_NAME}. Close any open code block or comment in it.")
