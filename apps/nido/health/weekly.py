"""A repository's weekly figures."""

from django.utils import timezone

from nido.failures.models import Occurrence, Pattern
from nido.health.ratio import Course, Week, weeks
from nido.repos.models import Repository


def weekly_figures(repository: Repository) -> list[Week]:
    zone = repository.zone
    patterns = Pattern.objects.filter(repository=repository, dismissed=False)
    courses = [Course(p.first_seen, p.recurring_since, p.changes) for p in patterns if p.first_seen]
    corrections = Occurrence.objects.corrections_in(repository)
    days = [time.astimezone(zone).date() for time in corrections.values_list("time", flat=True)]
    return weeks(courses, days, timezone.localdate(timezone=zone), zone)
