import pytest

from nido.retry_after import parse_retry_after


@pytest.mark.parametrize(
    ("value", "seconds"),
    [
        ("7", 7),
        ("0.25", 0.25),
        ("9" * 5000, 60),
        ("Wed, 21 Oct 2015 07:28:00 GMT", 0),
        ("Fri, 31 Dec 9999 23:59:59 GMT", 60),
        *[(invalid, None) for invalid in ("", "soon", "-5", "nan", "²", "Fri, 31 Dec 99999 23:59:59 GMT")],
    ],
    ids=lambda value: str(value)[:30],
)
def test_seconds_and_dates_are_read_up_to_the_maximum(value, seconds):
    assert parse_retry_after(value, maximum=60) == seconds
