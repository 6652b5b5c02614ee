"""A pattern's likely similar, and the patterns that ask for its opposite."""

from dataclasses import dataclass

from nido.failures.models import Link, Pattern

_MAX_SHOWN = 3


@dataclass(frozen=True)
class RelatedPatterns:
    similar: list[Pattern]
    conflicts: list[Pattern]


def find_related_patterns(pattern: Pattern) -> RelatedPatterns:
    """A link that says "the same" across two patterns was stopped by their names, or by a person's having acted."""
    outward, inward = (
        Link.objects.filter(**{f"{near}__pattern": pattern}).values_list("strength", "relation", f"{far}__pattern")
        for near, far in (("one", "other"), ("other", "one"))
    )
    links = [link for link in outward.union(inward, all=True) if link[2] not in (None, pattern.pk)]
    links.sort(key=lambda link: -link[0])
    listed = Pattern.objects.filter(dismissed=False).exclude(first_seen=None).in_bulk({link[2] for link in links})
    opposed = [pk for _, relation, pk in links if relation == Link.Relation.CONFLICT]
    alike = [pk for _, _, pk in links if pk not in opposed]
    similar, conflicts = (
        [listed[pk] for pk in dict.fromkeys(ids) if pk in listed][:_MAX_SHOWN] for ids in (alike, opposed)
    )
    return RelatedPatterns(similar, conflicts)
