"""Inviting people to a repository, and changing their roles."""

import secrets
from datetime import timedelta

from django.contrib.auth.models import User
from django.db import transaction
from django.utils import timezone

from nido.accounts.audit import audit
from nido.accounts.models import Invitation, Membership, Role, Token
from nido.accounts.roles import role_in
from nido.accounts.tokens import digest_of
from nido.errors import Refusal
from nido.repos.models import Repository

INVITATION_DAYS = 7


def invite(repository: Repository, role: Role, by: User) -> str:
    secret, expires = secrets.token_urlsafe(32), timezone.now() + timedelta(INVITATION_DAYS)
    Invitation.objects.create(
        digest=digest_of(secret), repository=repository, role=role, created_by=by, expires=expires
    )
    audit(by, repository, "invitation made", role.label.lower())
    return secret


def invitation_for(secret: str) -> Invitation | None:
    """It lapses with its maker's right to invite."""
    waiting = Invitation.objects.filter(
        digest=digest_of(secret), expires__gt=timezone.now(), created_by__is_active=True
    )
    found = waiting.select_related("repository", "created_by").first()
    return found if found and role_in(found.created_by, found.repository) is Role.ADMIN else None


@transaction.atomic
def accept(invitation: Invitation, user: User) -> None:
    """`user` may be unsaved. Nobody is demoted by an invitation."""
    if not Invitation.objects.filter(pk=invitation.pk).delete()[0]:
        raise Refusal("This invitation has been used.")
    user.save()
    role = max(Role(invitation.role), role_in(user, invitation.repository) or Role.VIEWER)
    Membership.objects.update_or_create(user=user, repository=invitation.repository, defaults={"role": role})
    audit(
        user, invitation.repository, "joined", f"as {role.label.lower()}, invited by {invitation.created_by.username}"
    )


@transaction.atomic
def set_role(membership: Membership, role: Role | None, by: User) -> None:
    """None removes the member, and revokes their tokens."""
    user, repository = membership.user, membership.repository
    if user == by and not by.is_superuser:
        raise Refusal("Ask another admin to change your own role.")
    if role:
        Membership.objects.filter(pk=membership.pk).update(role=role)
    else:
        membership.delete()
        Token.objects.filter(user=user, repository=repository, revoked=None).update(revoked=timezone.now())
    audit(by, repository, "role changed", f"{user.username}: {role.label.lower() if role else 'removed'}")


def cancel_invitations(repository: Repository, by: User) -> None:
    count, _ = Invitation.objects.filter(repository=repository).delete()
    audit(by, repository, "invitations cancelled", str(count))
