"""Middleware that requires sign-in, checks roles and sets security headers."""

from collections.abc import Callable
from typing import Any

from django.contrib.auth.middleware import LoginRequiredMiddleware
from django.http import HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.urls import reverse
from django.utils import timezone
from django_htmx.http import HttpResponseClientRedirect
from django_htmx.middleware import HtmxDetails

from nido.dashboard.access import check_route_access

# Pages quote transcripts, so nothing inline and nothing from elsewhere may ever run.
_CSP = "default-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'; object-src 'none'"


def security_headers(get_response: Callable[[HttpRequest], HttpResponse]) -> Callable[[HttpRequest], HttpResponse]:
    def middleware(request: HttpRequest) -> HttpResponse:
        with timezone.override(None):  # a view switches to its repository's zone
            response = get_response(request)
        response["Content-Security-Policy"] = _CSP
        response["Cache-Control"] = "no-store"  # Back must never bring up a diff that is out of date
        return response

    return middleware


class SignInRequired(LoginRequiredMiddleware):
    def process_view(self, request: HttpRequest, view: Any, positional: Any, arguments: dict[Any, Any]) -> Any:
        sign_in_redirect = super().process_view(request, view, positional, arguments)
        if sign_in_redirect is None and getattr(view, "login_required", True):
            check_route_access(request, view, arguments)
        return sign_in_redirect

    def handle_no_permission(self, request: HttpRequest, view_func: Callable[..., HttpResponseBase]) -> Any:
        if HtmxDetails(request):  # after a plain redirect, htmx would put the sign-in page inside this page
            return HttpResponseClientRedirect(reverse("sign-in"))
        return super().handle_no_permission(request, view_func)
