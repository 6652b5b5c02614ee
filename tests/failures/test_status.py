from datetime import UTC, datetime

from nido.failures.status import Happening, Status, StatusChange, history


def day(number):
    return datetime(2026, 7, number, tzinfo=UTC)


def test_a_conversation_that_began_before_the_fix_cannot_show_a_regression():
    fix = StatusChange(day(5), Status.STRUCTURED)

    assert history([fix], [Happening(day(6), began=day(4))]) == [fix]
    assert history([fix], [Happening(day(7), began=day(6))]) == [fix, StatusChange(day(7), Status.OPEN)]


def test_a_later_note_takes_no_mechanism_away():
    mechanism = StatusChange(day(1), Status.STRUCTURED)

    assert history([StatusChange(day(2), Status.PATCHED), mechanism], []) == [mechanism]
