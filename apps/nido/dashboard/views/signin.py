"""Signing in and out, and the one route that tells only that the server is up."""

from django.contrib.auth import login, logout
from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST, require_safe

from nido.dashboard.links import LINK_MINUTES, user_for


@login_not_required
@require_safe
def sign_in(request: HttpRequest) -> HttpResponse:
    token = request.GET.get("token", "")
    # Signing in again would change the CSRF token under the tabs that are open.
    if (user := user_for(token)) and user != request.user:
        login(request, user)
    if request.user.is_authenticated:
        return redirect(reverse("queue", query={"repo": request.GET["repo"]} if "repo" in request.GET else None))
    context = {"expired": bool(token), "minutes": LINK_MINUTES}
    return render(request, "sign_in.html", context, status=403 if token else 200)


@require_POST
def sign_out(request: HttpRequest) -> HttpResponse:
    logout(request)
    return redirect("sign-in")


@login_not_required
@require_safe
def liveness(request: HttpRequest) -> HttpResponse:
    return HttpResponse("ok\n", content_type="text/plain")
