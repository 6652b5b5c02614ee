from datetime import UTC, datetime

from nido.failures.status import AppliedFix, OccurrenceTime, Status, StatusChange, build_status_history


def day(number):
    return datetime(2026, 7, number, tzinfo=UTC)


def test_a_conversation_that_began_before_the_fix_cannot_show_a_regression():
    fix, fixed = AppliedFix(day(5), Status.STRUCTURED), StatusChange(day(5), Status.STRUCTURED)

    assert build_status_history([fix], [OccurrenceTime(day(6), began=day(4))]) == [fixed]
    assert build_status_history([fix], [OccurrenceTime(day(7), began=day(6))]) == [
        fixed,
        StatusChange(day(7), Status.OPEN, True),
    ]


def test_a_later_note_sets_the_status_only_after_the_mechanism_is_reverted():
    fixes = [AppliedFix(day(2), Status.PATCHED), AppliedFix(day(1), Status.STRUCTURED, ended=day(3))]

    assert build_status_history(fixes, []) == [
        StatusChange(day(1), Status.STRUCTURED),
        StatusChange(day(3), Status.PATCHED),
    ]
