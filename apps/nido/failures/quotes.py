"""Queries for the evidence that a page quotes. For speed, rows are sliced before their texts are joined."""

from django.db.models import Count, QuerySet, Subquery

from nido.failures.models import Occurrence, Pattern


def occurrences_newest_first(pattern: Pattern) -> QuerySet[Occurrence]:
    return Occurrence.objects.filter(grouping__pattern=pattern, denied=False).order_by("-time", "-pk")


def load_quotes(chosen: QuerySet[Occurrence]) -> QuerySet[Occurrence]:
    """Load the evidence and source of each row in a slice of `occurrences_newest_first`."""
    return Occurrence.objects.filter(pk__in=chosen.values("pk")).order_by("-time", "-pk").with_sources()


def latest_quotes(pattern: Pattern, limit: int) -> tuple[list[Occurrence], int]:
    """Return the newest occurrences, and the number of all occurrences."""
    every = occurrences_newest_first(pattern)
    total = every.order_by().values("grouping__pattern").annotate(n=Count("*")).values("n")
    rows = load_quotes(every[:limit]).annotate(total=Subquery(total))
    return list(rows), rows[0].total if rows else 0
