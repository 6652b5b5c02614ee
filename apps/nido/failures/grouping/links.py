"""Compare each new grouping with its neighbours, and store the results as links."""

from collections.abc import Callable

from django.db import transaction
from django.db.models import Q

from nido.failures.grouping import embeddings
from nido.failures.grouping.neighbours import Neighbours, build_subject, build_term_list, build_vectors
from nido.failures.models import Grouping, Link
from nido.repos.models import Repository

BY_WORDING, BY_MEANING = "wording-2", "meaning-2"  # change these to compare every grouping again
_BATCH = 200


def link_groupings(repository: Repository, keep_alive: Callable[[], None]) -> None:
    method = BY_MEANING if embeddings.has_embeddings() else BY_WORDING
    rows = Grouping.objects.filter(repository=repository)
    waiting = sorted(rows.due_for_comparing(method, BY_MEANING).values_list("pk", flat=True))
    if not waiting:
        return
    batches = [Grouping.objects.filter(pk__in=waiting[at : at + _BATCH]) for at in range(0, len(waiting), _BATCH)]
    wanted: set[str] = set()
    for batch in batches:
        keep_alive()
        groupings = list(batch.exclude(kind__in=Grouping.KINDS_WITHOUT_WORDING))
        subjects = [build_subject(grouping.kind, grouping.wordings) for grouping in groupings]
        vectors = build_vectors(subjects, embeddings.load_embedder() if subjects else None)
        with transaction.atomic():
            for grouping, subject, vector in zip(groupings, subjects, vectors, strict=True):
                wanted.update((terms := build_term_list(subject)).split("\n"))
                rows.filter(pk=grouping.pk).update(terms=terms, vector=vector)
            stale = Link.objects.filter(Q(one__in=groupings) | Q(other__in=groupings), by_model=False)
            linked = {pk for pair in stale.values_list("one", "other") for pk in pair}
            rows.filter(pk__in=linked).mark_for_regrouping(in_analysis=True)
            stale.delete()

    neighbours = Neighbours(repository, wanted)
    for batch in batches:
        keep_alive()
        links = [
            Link.between(grouping.pk, other, found.relation.value, found.strength)
            for grouping in batch.exclude(kind__in=Grouping.KINDS_WITHOUT_WORDING)
            for other, found in neighbours.find_similar(
                build_subject(grouping.kind, grouping.wordings), grouping.terms, grouping.vector
            )
            if other != grouping.pk
        ]
        with transaction.atomic():
            Link.objects.bulk_create(links, ignore_conflicts=True)
            batch.mark_for_regrouping(in_analysis=True, compared_by=method)
