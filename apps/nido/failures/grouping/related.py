"""Find the patterns that are similar to a pattern, and those that ask for its opposite."""

from dataclasses import dataclass

from nido.failures.models import Link, Pattern

_MAX_SHOWN = 3


@dataclass(frozen=True)
class RelatedPatterns:
    similar: list[Pattern]
    conflicts: list[Pattern]


def find_related_patterns(pattern: Pattern) -> RelatedPatterns:
    """Return the closest few of each kind. A "same" link between two separate patterns counts as similar."""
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
