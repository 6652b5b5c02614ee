"""Coordinates for the health chart. They are percentages, so the SVG stretches while its text does not."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from nido.health.weekly import SMALL_SAMPLE, Week

_MAX_LABELS = 5


@dataclass(frozen=True)
class Point:
    x: float
    y: float
    week: Week
    is_small: bool = False


@dataclass(frozen=True)
class Series:
    name: str
    points: list[Point]

    @property
    def segments(self) -> list[tuple[Point, Point]]:
        return list(pairwise(self.points))


@dataclass(frozen=True)
class Chart:
    series: list[Series]
    labels: list[Point]
    gridlines: list[tuple[int, int]]  # y, and the percentage that it stands for


def build_chart(weeks: Sequence[Week]) -> Chart:
    def point(position: int, ratio: float, size: int = 0) -> Point:
        x = 100 * (position + 0.5) / len(weeks)
        return Point(round(x, 2), round(100 - 100 * ratio, 2), weeks[position], size < SMALL_SAMPLE)

    def series(name: str, counts: list[tuple[int, int]]) -> Series:
        return Series(
            name, [point(position, part / size, size) for position, (part, size) in enumerate(counts) if size]
        )

    step = -(-len(weeks) // _MAX_LABELS)
    return Chart(
        series=[
            series("recurring", [(week.recurring_structured, week.recurring) for week in weeks]),
            series("all", [(week.structured, week.patterns) for week in weeks]),
        ],
        labels=[point(position, 0) for position in range(len(weeks) - 1, -1, -step)],
        gridlines=[(100 - percent, percent) for percent in range(0, 101, 25)],
    )
