from datetime import UTC, date, datetime
from zoneinfo import ZoneInfo

from nido.failures.status import Status, StatusChange
from nido.health.ratio import Course, change_in_points, weeks

JUNE_1, JUNE_8, JUNE_15, JUNE_22 = (date(2026, 6, day) for day in (1, 8, 15, 22))  # Mondays


def at(day, status, hour=12):
    return StatusChange(datetime(2026, 6, day, hour, tzinfo=UTC), status)


def test_each_week_shows_things_as_they_stood_at_its_end():
    regressed = Course(date(2026, 6, 3), JUNE_8, [at(9, Status.STRUCTURED), at(23, Status.OPEN)])
    noted = Course(date(2026, 6, 21), None, [at(21, Status.PATCHED)])

    figures = weeks([regressed, noted], [date(2026, 6, 7), JUNE_8, JUNE_8], date(2026, 6, 24), UTC)

    assert [(w.monday, w.structured_ratio, w.recurring_structured_ratio, w.corrections) for w in figures] == [
        (JUNE_1, 0, None, 1),
        (JUNE_8, 1, 1, 2),
        (JUNE_15, 0.5, 1, 0),
        (JUNE_22, 0, 0, 0),
    ]
    assert change_in_points(figures) == -50


def test_a_week_ends_in_the_repositorys_time_zone():
    sunday_evening = [Course(JUNE_1, None, [at(7, Status.STRUCTURED, hour=20)])]

    assert weeks(sunday_evening, [], JUNE_8, UTC)[0].structured == 1
    assert weeks(sunday_evening, [], JUNE_8, ZoneInfo("Asia/Tokyo"))[0].structured == 0


def test_with_no_patterns_there_is_no_data_never_zero():
    assert weeks([], [], JUNE_8, UTC) == []
    assert weeks([], [JUNE_8], JUNE_8, UTC)[0].structured_ratio is None
