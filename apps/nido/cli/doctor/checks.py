"""Runs every check, and hides the secrets in what they report."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

from django.conf import settings

from nido.cli.doctor.judges import check_embeddings, check_model
from nido.cli.doctor.repositories import check_repository
from nido.cli.doctor.result import CheckResult
from nido.cli.doctor.services import check_broker_and_workers, check_database, is_database_missing
from nido.formats.redaction import REDACTED, redact
from nido.repos.models import Repository

_SHORTEST_SECRET = 6  # a shorter one also occurs in ordinary words, where replacing it would reveal it


def run_checks() -> Iterator[CheckResult]:
    yield (database := check_database())
    has_rows = not database.advice and not is_database_missing()
    yield from check_broker_and_workers(has_rows=has_rows)
    with ThreadPoolExecutor(8) as pool:  # a remote that hangs takes minutes
        for findings in pool.map(check_repository, list(Repository.objects.all()) if has_rows else []):
            yield from findings
    yield from check_model(has_rows=has_rows)
    yield check_embeddings()


def hide_secrets(text: str) -> str:
    passwords = [settings.DATABASES["default"].get("PASSWORD"), urlsplit(settings.REDIS_URL).password]
    for secret in map(str, filter(None, [*passwords, settings.JUDGE["api_key"], *settings.GIT_TOKENS.values()])):
        text = text.replace(secret, REDACTED) if len(secret) >= _SHORTEST_SECRET else text
    return " ".join(redact(text).split())
