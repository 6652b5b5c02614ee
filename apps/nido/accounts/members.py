"""Inviting people to a repository, and changing their roles."""

import secrets
from datetime import timedelta

from django.contrib.auth.models import User
from django.db import transaction
from django.utils import timezone

from nido.accounts.audit import record_audit_event
from nido.accounts.models import Invitation, Membership, Role, Token
from nido.accounts.roles import role_in
from nido.accounts.tokens import hash_secret
from nido.errors import Refusal
from nido.repos.models import Repository

INVITATION_DAYS = 7


def invite(repository: Repository, role: Role, actor: User) -> str:
    secret, expires = secrets.token_urlsafe(32), timezone.now() + timedelta(INVITATION_DAYS)
    Invitation.objects.create(
        digest=hash_secret(secret), repository=repository, role=role, created_by=actor, expires=expires
    )
    record_audit_event(actor, repository, "invitation made", role.label.lower())
    return secret


def find_invitation(secret: str) -> Invitation | None:
    """Return the invitation with this secret, if it has not expired and its creator is still an admin."""
    unexpired = Invitation.objects.filter(
        digest=hash_secret(secret), expires__gt=timezone.now(), created_by__is_active=True
    )
    found = unexpired.select_related("repository", "created_by").first()
    return found if found and role_in(found.created_by, found.repository) is Role.ADMIN else None


@transaction.atomic
def accept(invitation: Invitation, user: User) -> None:
    """Save the user and make them a member. An existing member keeps their role if it is higher."""
    if not Invitation.objects.filter(pk=invitation.pk).delete()[0]:
        raise Refusal("This invitation has been used.")
    user.save()
    role = max(Role(invitation.role), role_in(user, invitation.repository) or Role.VIEWER)
    Membership.objects.update_or_create(user=user, repository=invitation.repository, defaults={"role": role})
    record_audit_event(
        user, invitation.repository, "joined", f"as {role.label.lower()}, invited by {invitation.created_by.username}"
    )


@transaction.atomic
def set_role(membership: Membership, role: Role | None, actor: User) -> None:
    """Change the member's role. A role of None removes the member and revokes their tokens."""
    user, repository = membership.user, membership.repository
    if user == actor and not actor.is_superuser:
        raise Refusal("Ask another admin to change your own role.")
    if role:
        Membership.objects.filter(pk=membership.pk).update(role=role)
    else:
        membership.delete()
        Token.objects.filter(user=user, repository=repository, revoked=None).update(revoked=timezone.now())
    record_audit_event(
        actor, repository, "role changed", f"{user.username}: {role.label.lower() if role else 'removed'}"
    )


def cancel_invitations(repository: Repository, actor: User) -> None:
    count, _ = Invitation.objects.filter(repository=repository).delete()
    record_audit_event(actor, repository, "invitations cancelled", str(count))
