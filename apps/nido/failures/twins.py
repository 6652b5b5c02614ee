"""A pattern's likely twins, and the patterns that ask for its opposite."""

from dataclasses import dataclass

from nido.failures.models import Link, Pattern

_SHOWN = 3


@dataclass(frozen=True)
class Kin:
    twins: list[Pattern]
    conflicts: list[Pattern]


def kin_of(pattern: Pattern) -> Kin:
    """A link that says "the same" across two patterns was stopped by their names, or by a person's having acted."""
    links = [
        *Link.objects.filter(one__pattern=pattern).values_list("strength", "relation", "other__pattern"),
        *Link.objects.filter(other__pattern=pattern).values_list("strength", "relation", "one__pattern"),
    ]
    links = sorted((link for link in links if link[2] not in (None, pattern.pk)), key=lambda link: -link[0])
    listed = Pattern.objects.filter(dismissed=False).exclude(first_seen=None).in_bulk({link[2] for link in links})
    opposed = [pk for _, relation, pk in links if relation == Link.Relation.CONFLICT]
    alike = [pk for _, _, pk in links if pk not in opposed]
    twins, conflicts = ([listed[pk] for pk in dict.fromkeys(ids) if pk in listed][:_SHOWN] for ids in (alike, opposed))
    return Kin(twins, conflicts)
