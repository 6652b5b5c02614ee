"""Signing in by link, password or invitation; signing out; and the liveness check."""

from django.contrib.auth import login, logout
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.forms import SetPasswordForm
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_POST, require_safe

from nido.accounts import members
from nido.accounts.audit import record_audit_event
from nido.accounts.models import OWNER_USERNAME
from nido.accounts.passwords import Throttled, authenticate_throttled, find_user_by_password_token
from nido.dashboard.pages import redirect_within_site, repository_url, require_get_or_post
from nido.dashboard.sign_in_links import LINK_MINUTES, find_user_by_link
from nido.dashboard.team_forms import JoinForm, SignInForm
from nido.errors import Refusal


@login_not_required
@require_get_or_post
@sensitive_post_parameters()
def sign_in(request: HttpRequest) -> HttpResponse:
    token, form = request.GET.get("token", ""), SignInForm(request.POST or None)
    user, status = find_user_by_link(token), 403 if token or request.POST else 200
    try:
        if form.is_valid():
            user = authenticate_throttled(**form.cleaned_data, address=request.META["REMOTE_ADDR"])
            if not user:
                form.add_error(None, "That name and password do not match.")
    except Throttled as refusal:
        form.add_error(None, str(refusal))
        status = 429
    # Signing in again would invalidate the CSRF token in tabs that are open.
    if user and user != request.user:
        login(request, user)
    if request.user.is_authenticated:
        queue = reverse("queue", query={"repo": request.GET["repo"]} if "repo" in request.GET else None)
        return redirect_within_site(request.GET.get("next", ""), default=queue)
    has_accounts = User.objects.exclude(username=OWNER_USERNAME).exists()
    context = {"expired": bool(token), "minutes": LINK_MINUTES, "form": form if has_accounts else None}
    return render(request, "team/sign_in.html", context, status=status)


@login_not_required
@require_get_or_post
@sensitive_post_parameters()
def set_password(request: HttpRequest) -> HttpResponse:
    if not (user := find_user_by_password_token(request.GET.get("token", ""))):
        return render(request, "team/link_used.html", status=403)
    form = SetPasswordForm(user, request.POST or None)
    if form.is_valid():
        login(request, form.save())
        record_audit_event(user, None, "password set")
        return redirect("queue")
    return render(
        request, "team/set_password.html", {"form": form, "account": user}, status=400 if form.errors else 200
    )


@login_not_required
@require_get_or_post
@sensitive_post_parameters()
def join(request: HttpRequest) -> HttpResponse:
    if not (invitation := members.find_invitation(request.GET.get("token", ""))):
        return render(request, "team/link_used.html", status=403)
    signed_in_user = request.user if isinstance(request.user, User) else None
    form = None if signed_in_user else JoinForm(request.POST or None)
    if request.method == "POST" and (user := form.save(commit=False) if form and form.is_valid() else signed_in_user):
        try:
            members.accept(invitation, user)
        except Refusal:
            return render(request, "team/link_used.html", status=403)
        if not signed_in_user:
            login(request, user)
        return redirect(repository_url("queue", invitation.repository))
    context = {"form": form, "invitation": invitation}
    return render(request, "team/join.html", context, status=400 if form and form.errors else 200)


@require_POST
def sign_out(request: HttpRequest) -> HttpResponse:
    logout(request)
    return redirect("sign-in")


@login_not_required
@require_safe
def liveness(request: HttpRequest) -> HttpResponse:
    return HttpResponse("ok\n", content_type="text/plain")
