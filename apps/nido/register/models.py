"""The rules in force, as of the last scan of the branch."""

from django.conf import settings
from django.db import models

from nido.repos.models import Repository


class Guardrail(models.Model):
    """Any rule in the repository, not only a guard: also a written instruction or a skill, for example."""

    class Kind(models.TextChoices):
        INSTRUCTION = "instruction"
        SKILL = "skill"
        GUARD = "guard"
        HOOK = "hook"
        PERMISSION = "permission"

    class Flag(models.TextChoices):
        ADDED = "added"
        CHANGED = "changed"
        REMOVED = "removed"

    repository = models.ForeignKey(Repository, models.CASCADE)
    path = models.TextField()
    line = models.PositiveIntegerField()
    kind = models.CharField(max_length=12, choices=Kind)
    text = models.TextField()
    details = models.JSONField(default=list, help_text="The lines under the rule; for a guard, its name and data.")
    always_loaded = models.BooleanField(default=False)
    commit = models.CharField(max_length=64, blank=True, help_text="The last commit that changed the rule.")
    in_force = models.BooleanField(default=True)
    approval = models.ForeignKey(
        "proposals.Decision", models.PROTECT, null=True, help_text="The approval that first wrote the rule."
    )
    is_as_approved = models.BooleanField(default=False)
    flag = models.CharField(max_length=10, choices=Flag, blank=True, help_text="How it changed without a review.")
    earlier_text = models.TextField(blank=True)
    flagged = models.DateTimeField(null=True)
    acknowledged_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, null=True)

    class Meta:
        ordering = ["path", "line", "pk"]

    @property
    def origin(self) -> str:
        return "nido" if self.is_as_approved else "outside"


UNACKNOWLEDGED = ~models.Q(flag="") & models.Q(acknowledged_by=None)


class Scan(models.Model):
    repository = models.OneToOneField(Repository, models.CASCADE, primary_key=True)
    branch = models.CharField(max_length=255)
    commit = models.CharField(max_length=64, blank=True)
