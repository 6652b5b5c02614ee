"""Deciding whether a pass is no proof: the failure was hidden, or the tests that showed it no longer run."""

import re
from collections import Counter

from nido.kit.heal.snapshot import Change
from nido.kit.heal.symptoms import error_signatures
from nido.kit.heal.words import found, has


def shortcut(command: str, failing: str, passing: str, changes: list[Change]) -> str:
    """The reason to doubt the pass, or "". `failing` and `passing` are the two runs' output."""
    runs_tests = "test" in command or bool(_count("ran", failing))
    involved = [each for each in changes if each.is_involved or (runs_tests and has("test", each.path))]
    return _in_files(involved, changes, failing) or _in_output(failing, passing)


def _in_files(involved: list[Change], changes: list[Change], failing: str) -> str:
    for change in involved:
        if change.is_involved and (line := _added(change.before.hiding, change.after.hiding)):
            return f"The failure may only be hidden: {change.path} now has `{line}`."
        if line := _added(change.before.skipping, change.after.skipping):
            return f"Tests are newly skipped: {change.path} now has `{line}`."
    before, after = (
        Counter(name for each in changes for name in getattr(each, side).tests) for side in ("before", "after")
    )
    for change in involved:
        for name in change.before.tests:
            has_failed = re.search(rf"(?<!\w){re.escape(name)}(?!\w)", failing)
            if after[name] < before[name] and (has_failed or after.total() < before.total()):
                return f"A test has vanished: `{name}` is no longer in {change.path}."
    return ""


def _added(before: list[str], after: list[str]) -> str:
    """A line that was only edited adds nothing."""
    return next(iter(Counter(after) - Counter(before))) if len(after) > len(before) else ""


def _in_output(failing: str, passing: str) -> str:
    if (failed := _count("failed", passing)) and _count("failed", failing):
        return f"The failure is only hidden: the command exits with 0, but still reports {failed} failed."
    if (errors := error_signatures(failing)) and errors <= error_signatures(passing):
        return "The failure is only hidden: the command exits with 0, but prints the same errors."
    ran, skipped = ([_count(name, each) for each in (failing, passing)] for name in ("ran", "skipped"))
    # A run that broke off never reached the tests that are always skipped.
    is_whole = bool(ran[0]) and not has("stopped_early", failing)
    if is_whole and skipped[1] > skipped[0]:
        return f"Tests are newly skipped: {skipped[1]} now, and {skipped[0]} when it failed."
    if is_whole and ran[1] < ran[0]:
        return f"Tests have vanished: {ran[1]} ran now, and {ran[0]} when it failed."
    if not ran[1] and (has("no_tests", passing) or (skipped[1] and has("stopped_early", failing))):
        return "No test ran."
    if has("cached", passing) and not has("cached", failing):
        return "The pass came from a cache. Clear it, so that the command really runs."
    return ""


def _count(name: str, output: str) -> int:
    return sum(int(match[1][:9] or 1) for match in found(name, output))
