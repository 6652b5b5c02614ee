"""Django's admin site, for managing accounts and their memberships in all repositories."""

from typing import Any

from django.contrib import admin
from django.contrib.auth.admin import UserAdmin
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from nido.accounts.audit import record_audit_event
from nido.accounts.models import Membership
from nido.dashboard.access import current_user


class SuperuserAdminSite(admin.AdminSite):
    site_header = site_title = "Nido"

    def has_permission(self, request: HttpRequest) -> bool:
        return request.user.is_active and request.user.is_superuser

    def login(self, request: HttpRequest, extra_context: dict[str, Any] | None = None) -> HttpResponse:
        """Skip the admin's own login form. The user has already passed Nido's rate-limited sign-in."""
        return redirect("admin:index")


site = SuperuserAdminSite()


class MembershipInline(admin.TabularInline):  # type: ignore[type-arg]
    model, extra = Membership, 0


@admin.register(User, site=site)
class AccountAdmin(UserAdmin):  # type: ignore[type-arg]
    fieldsets = [(None, {"fields": ["username", "password", "first_name", "email", "is_active", "is_superuser"]})]
    list_display, list_filter = ["username", "email", "is_active", "is_superuser"], ["is_active"]
    inlines = [MembershipInline]

    def has_delete_permission(self, request: HttpRequest, obj: User | None = None) -> bool:
        return False  # deleting would remove its decisions from the audit log; disable the account instead

    def save_related(self, request: HttpRequest, form: Any, formsets: Any, change: bool) -> None:
        user = form.instance
        before = {each.repository: each.get_role_display() for each in user.memberships.all()}
        super().save_related(request, form, formsets, change)
        after = {each.repository: each.get_role_display() for each in user.memberships.all()}
        for repository in {repository for repository, _ in before.items() ^ after.items()}:
            role = after.get(repository, "removed").lower()
            record_audit_event(current_user(request), repository, "role changed", f"{user.username}: {role}")
