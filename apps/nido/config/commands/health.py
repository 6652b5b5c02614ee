"""`nido health`."""

import json
from argparse import Namespace

from nido.health.weekly import weekly_figures
from nido.pipeline.analysis import analyse
from nido.repos.registration import find_repository

_FIELDS = ["patterns", "structured", "structured_ratio", "recurring", "recurring_structured_ratio", "corrections"]
_ROW = "{:<10}  {:>8}  {:>10}  {:>7}  {:>15}  {:>11}"


def run(options: Namespace) -> None:
    repository = find_repository(options.repo)
    analyse(repository, wait=True)
    weeks = weekly_figures(repository)
    if options.json:
        rows = [{"week": str(week.monday), **{name: getattr(week, name) for name in _FIELDS}} for week in weeks]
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
