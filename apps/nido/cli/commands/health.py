"""`nido health`."""

import json
from argparse import Namespace

from nido.health.figures import figures_of
from nido.health.reports import week_as_json
from nido.pipeline.analysis import analyse
from nido.repos.registration import find_repository

_ROW = "{:<10}  {:>8}  {:>10}  {:>7}  {:>15}  {:>11}"


def run(options: Namespace) -> None:
    repository = find_repository(options.repo)
    analyse(repository, wait=True)
    weeks = figures_of(repository).weeks
    if options.json:
        rows = list(map(week_as_json, weeks))
        print(json.dumps({"repository": repository.name, "weeks": rows}, indent=2))
    elif not weeks:
        print("No data yet.")
    else:
        print(_ROW.format("Week of", "Patterns", "Structured", "Ratio", "Among recurring", "Corrections"))
        for week in weeks:
            ratios = map(_percent, (week.structured_ratio, week.recurring_structured_ratio))
            print(_ROW.format(str(week.monday), week.patterns, week.structured, *ratios, week.corrections))


def _percent(ratio: float | None) -> str:
    return "no data" if ratio is None else f"{ratio:.0%}"
