"""A stretch of a pattern's evidence, for a page. The rows are chosen before their texts are joined to them."""

from django.db.models import Count, QuerySet, Subquery

from nido.failures.models import Occurrence, Pattern


def occurrences_newest_first(pattern: Pattern) -> QuerySet[Occurrence]:
    return Occurrence.objects.filter(grouping__pattern=pattern, denied=False).order_by("-time", "-pk")


def load_quotes(chosen: QuerySet[Occurrence]) -> QuerySet[Occurrence]:
    """A slice of `occurrences_newest_first`, with what a page shows of each."""
    return Occurrence.objects.filter(pk__in=chosen.values("pk")).order_by("-time", "-pk").with_sources()


def latest_quotes(pattern: Pattern, limit: int) -> tuple[list[Occurrence], int]:
    """And how many there are in all."""
    every = occurrences_newest_first(pattern)
    total = every.order_by().values("grouping__pattern").annotate(n=Count("*")).values("n")
    found = list(load_quotes(every[:limit]).annotate(total=Subquery(total)))
    return list(found), found[0].total if found else 0
