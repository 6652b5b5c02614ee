"""Occurrences, and the patterns that they group into."""

from datetime import datetime

from django.db import models
from django.urls import reverse

from nido.failures.status import Status, StatusChange
from nido.failures.verdict import Verdict
from nido.ingest.models import Entry, ToolFailure, Turn
from nido.repos.models import Repository

STATUSES = [(status.value, status.value) for status in Status]


class Pattern(models.Model):
    """One behaviour of the agent. Everything but `pinned` is derived by `recount`."""

    repository = models.ForeignKey(Repository, models.PROTECT)
    pinned = models.BooleanField(default=False, help_text="A person acted on it, so regrouping keeps it whole.")
    key = models.TextField(blank=True)
    title = models.TextField(blank=True)
    evidenced = models.PositiveIntegerField(default=0)
    declared = models.PositiveBigIntegerField(null=True)
    recurrence = models.PositiveBigIntegerField(default=0)
    times_asked = models.PositiveIntegerField(default=0)
    confidence = models.FloatField(default=0)
    verdict = models.CharField(max_length=10, choices=[(v.value, v.value) for v in Verdict], default="patch")
    reason = models.TextField(blank=True)
    status = models.CharField(max_length=10, choices=STATUSES, default="open")
    status_changes = models.JSONField(default=list, help_text="[time, status] pairs, oldest first.")
    first_seen = models.DateField(null=True)
    last_seen = models.DateField(null=True)
    recurring_since = models.DateField(null=True)
    promotion_due = models.BooleanField(default=False)

    def get_absolute_url(self) -> str:
        return reverse("pattern", args=[self.pk])

    @property
    def changes(self) -> list[StatusChange]:
        return [StatusChange(datetime.fromisoformat(time), Status(status)) for time, status in self.status_changes]

    @property
    def has_regressed(self) -> bool:
        return self.status == Status.OPEN and bool(self.status_changes)

    def occurrences(self) -> "models.QuerySet[Occurrence]":
        return Occurrence.objects.filter(grouping__pattern=self).with_evidence().order_by("-time", "-pk")

    def pin(self) -> None:
        Pattern.objects.filter(pk=self.pk).update(pinned=True)


class Grouping(models.Model):
    """Occurrences that say the same thing. It stands apart from the pattern so that regrouping loses nothing."""

    repository = models.ForeignKey(Repository, models.PROTECT, db_index=False)
    pattern = models.ForeignKey(Pattern, models.SET_NULL, null=True)
    method = models.CharField(max_length=20)
    key = models.CharField(max_length=80)
    wordings = models.JSONField(default=list)
    names = models.JSONField(default=dict, help_text="Its Pattern-Key or ledger heading; see `clusters.Member`.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["repository", "method", "key"], name="one_row_a_grouping_key")]


class OccurrenceQuerySet(models.QuerySet["Occurrence"]):
    def with_evidence(self) -> "OccurrenceQuerySet":
        related = ["turn__source", "turn__conversation", "failure__source", "failure__conversation", "entry__source"]
        unused = ["turn__source__bookmark", "failure__source__bookmark", "entry__earlier_texts"]
        return self.select_related("grouping", *related).defer(*unused)


class Occurrence(models.Model):
    class Kind(models.TextChoices):
        CORRECTION = "correction"
        TOOL_FAILURE = "tool_failure"
        ENTRY = "entry"

    repository = models.ForeignKey(Repository, models.PROTECT)
    grouping = models.ForeignKey(Grouping, models.PROTECT, null=True, help_text="Empty for a bare complaint.")
    kind = models.CharField(max_length=12, choices=Kind)
    turn = models.OneToOneField(Turn, models.PROTECT, null=True)
    failure = models.OneToOneField(ToolFailure, models.PROTECT, null=True)
    entry = models.OneToOneField(Entry, models.PROTECT, null=True)
    time = models.DateTimeField()
    rule = models.TextField(blank=True, help_text="The rule that follows from it, if one does.")
    confidence = models.FloatField()

    objects = OccurrenceQuerySet.as_manager()

    class Meta:
        constraints = [
            models.CheckConstraint(
                name="an_occurrence_has_its_evidence",
                condition=models.Q(kind="correction", turn__isnull=False, failure=None, entry=None)
                | models.Q(kind="tool_failure", failure__isnull=False, turn=None, entry=None)
                | models.Q(kind="entry", entry__isnull=False, turn=None, failure=None),
            )
        ]

    @property
    def record(self) -> Turn | ToolFailure | None:
        return self.turn or self.failure

    @property
    def evidence(self) -> Turn | ToolFailure | Entry:
        evidence = self.record or self.entry
        assert evidence, "the check constraint guarantees one"
        return evidence

    @property
    def text(self) -> str:
        evidence = self.evidence
        if isinstance(evidence, Entry):
            return evidence.summary or evidence.title
        return evidence.text if isinstance(evidence, Turn) else evidence.message


class Candidate(models.Model):
    """A turn that may be a correction. It counts for nothing."""

    turn = models.OneToOneField(Turn, models.PROTECT, primary_key=True)
    score = models.FloatField()


class Fix(models.Model):
    """A remedy that Nido delivered."""

    pattern = models.ForeignKey(Pattern, models.PROTECT, related_name="fixes")
    time = models.DateTimeField()
    status = models.CharField(max_length=10, choices=STATUSES)
    # What the same commit wrote into the ledger, so that reading it back is not taken for news.
    ledger_day = models.DateField()
    ledger_heading = models.TextField(blank=True, help_text="Set when the commit added the entry.")
    ledger_count = models.PositiveBigIntegerField(null=True)
