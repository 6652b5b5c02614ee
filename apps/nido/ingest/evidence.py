"""The interface that every kind of evidence implements: a person's turn, a tool failure and a log entry."""

from datetime import datetime
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeVar

from django.db import models

from nido.repos.models import Repository, StageQuerySet

if TYPE_CHECKING:
    from nido.ingest.models import Source

BEING_JUDGED = "judging"
_Row = TypeVar("_Row", bound=models.Model)


class EvidenceQuerySet(StageQuerySet[_Row]):
    def mark_for_judging(self, **changes: Any) -> int:
        """Have the rows judged again, and store any changes to them in the same query."""
        return self._mark(False, judged_by="", **changes)

    def due_for_judging(self, judge_version: str) -> Self:
        return self.exclude(judged_by=judge_version)

    def awaiting_judgement(self) -> Self:
        """Return the rows that no version of the judge has finished with since they last changed."""
        return self.filter(judged_by__in=["", BEING_JUDGED])

    def judged(self) -> Self:
        return self.exclude(judged_by__in=["", BEING_JUDGED])


class Evidence(models.Model):
    """A row that can become an occurrence. Counting, search, exports and erasing read it through this interface."""

    occurrence_kind: ClassVar[str]  # what it counts as: a value of `Occurrence.Kind`, of at most 12 characters
    text_field: ClassVar[str]  # the column that holds its words

    repository = models.ForeignKey(Repository, models.PROTECT)
    source = models.ForeignKey("ingest.Source", models.PROTECT)  # with `line`, its place
    line = models.PositiveIntegerField()
    judged_by = models.CharField(max_length=20, blank=True)

    # A subclass replaces these with fields or properties.
    record_id: Any = ""  # its id in the source
    conversation: Any = None  # occurrences in one conversation count once; with None, each counts by itself
    time: Any  # required, unless it overrides `happened_at`

    objects = EvidenceQuerySet.as_manager()

    class Meta:
        abstract = True

    @property
    def quote(self) -> str:
        """The text that stands for it on pages and in exports."""
        return str(getattr(self, self.text_field))

    def happened_at(self, repository: Repository) -> datetime:
        time: datetime = self.time
        return time

    @classmethod
    def erase(cls, repository: Repository, sources: "models.QuerySet[Source]") -> int:
        """Delete the rows that were read from these sources, and return their number."""
        return cls._default_manager.filter(repository=repository, source__in=sources).delete()[0]
