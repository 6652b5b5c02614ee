"""`nido doctor`."""

import json
from argparse import Namespace
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

from django.conf import settings

from nido.cli.doctor.finding import Finding
from nido.cli.doctor.judges import check_embeddings, check_model
from nido.cli.doctor.repositories import check_repository
from nido.cli.doctor.services import check_background, check_database, is_new
from nido.formats.redaction import REDACTED, redact
from nido.repos.models import Repository

_SHORTEST_SECRET = 6  # replacing a shorter one would garble words, and so show what it is


def run(options: Namespace) -> int:
    checks = []
    for found in _findings():
        detail = _without_secrets(found.detail)
        checks.append({"check": found.check, "ok": not found.mend, "detail": detail, "mend": found.mend or None})
        if not options.json:
            print(f"{'WRONG' if found.mend else 'ok':5} {found.check}: {detail} {found.mend}".rstrip(), flush=True)
    is_well = all(check["ok"] for check in checks)
    if options.json:
        print(json.dumps({"ok": is_well, "checks": checks}, ensure_ascii=False, indent=2))
    return 0 if is_well else 1


def _findings() -> Iterator[Finding]:
    yield (database := check_database())
    has_rows = not database.mend and not is_new()
    yield from check_background(has_rows=has_rows)
    with ThreadPoolExecutor(8) as pool:  # a remote that hangs takes minutes
        for findings in pool.map(check_repository, list(Repository.objects.all()) if has_rows else []):
            yield from findings
    yield from check_model(has_rows=has_rows)
    yield check_embeddings()


def _without_secrets(text: str) -> str:
    passwords = [settings.DATABASES["default"].get("PASSWORD"), urlsplit(settings.REDIS_URL).password]
    for secret in map(str, filter(None, [*passwords, settings.JUDGE["api_key"], *settings.GIT_TOKENS.values()])):
        text = text.replace(secret, REDACTED) if len(secret) >= _SHORTEST_SECRET else text
    return " ".join(redact(text).split())
