"""Writing to the audit log."""

from django.contrib.auth.models import User

from nido.accounts.models import AuditEvent
from nido.repos.models import Repository

COMMAND_LINE = "the command line"


def record_audit_event(actor: User | str, repository: Repository | None, action: str, detail: str = "") -> None:
    name = actor if isinstance(actor, str) else actor.username
    AuditEvent.objects.create(actor=name, repository=repository, action=action, detail=detail)
