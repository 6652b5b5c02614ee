from collections import Counter
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

from nido.failures.status import Status, StatusChange
from nido.health.weekly import Activity, PatternHistory, build_weeks, change_in_points, combine_weeks, week_bounds

JUNE_1, JUNE_8, JUNE_15, JUNE_22 = (date(2026, 6, day) for day in (1, 8, 15, 22))  # Mondays


def at(day, status, hour=12):
    return StatusChange(datetime(2026, 6, day, hour, tzinfo=UTC), status)


def test_each_week_shows_things_as_they_stood_at_its_end():
    regressed = PatternHistory(date(2026, 6, 3), JUNE_8, [at(9, Status.STRUCTURED), at(23, Status.OPEN)])
    noted = PatternHistory(date(2026, 6, 21), None, [at(21, Status.PATCHED)])

    figures = build_weeks([regressed, noted], Activity(Counter([JUNE_1, JUNE_8, JUNE_8])), [], date(2026, 6, 24), UTC)

    assert [(w.monday, w.structured_ratio, w.recurring_structured_ratio, w.corrections) for w in figures] == [
        (JUNE_1, 0, None, 1),
        (JUNE_8, 1, 1, 2),
        (JUNE_15, 0.5, 1, 0),
        (JUNE_22, 0, 0, 0),
    ]
    assert change_in_points(figures) == -50


def test_a_week_ends_in_the_repositorys_time_zone():
    sunday_evening = [PatternHistory(JUNE_1, None, [at(7, Status.STRUCTURED, hour=20)])]

    assert build_weeks(sunday_evening, Activity(), [], JUNE_8, UTC)[0].structured == 1
    assert build_weeks(sunday_evening, Activity(), [], JUNE_8, ZoneInfo("Asia/Tokyo"))[0].structured == 0


def test_with_no_patterns_there_is_no_data_never_zero():
    assert build_weeks([], Activity(), [], JUNE_8, UTC) == []
    assert build_weeks([], Activity(Counter([JUNE_8])), [], JUNE_8, UTC)[0].structured_ratio is None


def test_the_week_in_which_the_clocks_change_is_an_hour_longer_or_shorter():
    spans = [week_bounds(monday, ZoneInfo("Europe/Berlin")) for monday in (date(2026, 3, 23), date(2026, 10, 19))]

    assert [(end.astimezone(UTC) - start.astimezone(UTC)) / timedelta(hours=1) for start, end in spans] == [167, 169]


def test_repositories_add_their_counts_and_one_where_it_is_still_sunday_stays_in():
    ahead = build_weeks([PatternHistory(JUNE_8, None, [])] * 3, Activity(), [], JUNE_15, UTC)
    behind = build_weeks(
        [PatternHistory(JUNE_1, None, [at(2, Status.STRUCTURED)])], Activity(Counter([JUNE_8])), [], JUNE_8, UTC
    )

    figures = combine_weeks([ahead, behind])

    assert [(week.structured_ratio, week.corrections) for week in figures] == [(1, 0), (0.25, 1), (0.25, 0)]
