from datetime import UTC, datetime

from nido.failures.status import Change, Relapse, Status, history


def day(number):
    return datetime(2026, 7, number, tzinfo=UTC)


def test_a_conversation_that_began_before_the_fix_cannot_show_a_regression():
    fix = Change(day(5), Status.STRUCTURED)

    assert history([fix], [Relapse(day(6), began=day(4))]) == [fix]
    assert history([fix], [Relapse(day(7), began=day(6))]) == [fix, Change(day(7), Status.OPEN)]


def test_a_later_note_takes_no_mechanism_away():
    mechanism = Change(day(1), Status.STRUCTURED)

    assert history([Change(day(2), Status.PATCHED), mechanism], []) == [mechanism]
