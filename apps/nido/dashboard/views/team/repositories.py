"""The first page: name a repository, or try the demo."""

from functools import partial

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from nido.accounts.audit import audit
from nido.dashboard.access import SERVER_ADMIN, needs, reviewer_of
from nido.dashboard.forms import RepositoryForm
from nido.dashboard.pages import require_get_or_post, url_for
from nido.demo.builder import create_demo
from nido.errors import Refusal
from nido.repos.models import Repository
from nido.repos.registration import open_location


@require_get_or_post
@needs(SERVER_ADMIN)
def add(request: HttpRequest) -> HttpResponse:
    form = RepositoryForm(request.POST if request.method == "POST" else None)
    if form.is_valid():
        try:
            repository = open_location(form.cleaned_data["path"], notify=partial(messages.info, request))
            audit(reviewer_of(request), repository, "repository added", repository.url or repository.path)
            return redirect(url_for("queue", repository))
        except Refusal as refusal:
            form.add_error("path", str(refusal))
    context = {"form": form, "repositories": Repository.objects.all()}
    return render(request, "team/add_repository.html", context, status=400 if form.errors else 200)


@require_POST
@needs(SERVER_ADMIN)
def demo(request: HttpRequest) -> HttpResponse:
    return redirect(url_for("queue", create_demo()))
