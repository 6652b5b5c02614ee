"""Checking the model judge and the embedding model. A server is only asked which models it has, which is free."""

import os
import shlex
import shutil
from urllib.parse import quote, urlsplit

import httpx
from django.conf import settings

from nido.cli.doctor.finding import Finding
from nido.failures.grouping import embeddings
from nido.failures.judging.model.paid import connection
from nido.failures.models import JudgeChoice
from nido.llm.transports import anthropic
from nido.llm.transports.endpoint import CONNECT_LIMIT, THIS_MACHINE
from nido.llm.transports.exchange import Connection


def check_model(*, has_rows: bool) -> list[Finding]:
    choices = list(JudgeChoice.objects.filter(uses_model=True).select_related("repository")) if has_rows else []
    if not (configured := connection()):
        mend = "Set ANTHROPIC_API_KEY or NIDO_JUDGE, or choose the local judge on the Judges page." if choices else ""
        who = f"{choices[0].repository.name} asks for one" if choices else "the local judge needs none"
        return [Finding("model", f"None is set, and {who}.", mend)]
    found = _command(configured.command) if configured.kind == "command" else _server(configured)
    stalled = [choice for choice in choices if choice.trouble]
    return [
        Finding("model", *found),
        *(Finding(f"model {c.repository.name}", c.trouble, "See its Judges page.") for c in stalled),
    ]


def check_embeddings() -> Finding:
    if not settings.EMBEDDINGS:
        return Finding("embeddings", "Turned off by NIDO_EMBEDDINGS.")
    if embeddings.download_failed():
        mend = "Let this machine reach Hugging Face, copy the model into HF_HOME, or set NIDO_EMBEDDINGS=off."
        return Finding("embeddings", "The model could not be downloaded.", mend)
    is_here = embeddings.has_embeddings()
    return Finding("embeddings", "The model is here." if is_here else "The model will be downloaded on first use.")


def _command(command: str) -> tuple[str, str]:
    try:
        program = os.path.expanduser(shlex.split(command)[0])
    except (ValueError, IndexError):
        program = ""
    if found := shutil.which(program):
        return f"{found} is there. It was not run.", ""
    # Not quoted back: it may begin with a key.
    return "The command's program was not found.", "Begin NIDO_JUDGE_COMMAND with its full path."


def _server(configured: Connection) -> tuple[str, str]:
    base, key, model = configured.base_url.rstrip("/"), configured.api_key, configured.model
    if configured.kind == "anthropic":
        if not key:
            return "The Anthropic API needs a key.", "Set ANTHROPIC_API_KEY."
        url = f"{(base or anthropic.BASE_URL).removesuffix('/v1')}/v1/models/{quote(model, safe='')}"
        headers = {"x-api-key": key, "anthropic-version": anthropic.API_VERSION}
    else:
        base = base.removesuffix("/chat/completions")
        url = f"{base}/models" if urlsplit(base).path else f"{base}/v1/models"
        headers = {"authorization": f"Bearer {key}"} if key else {}
    host = urlsplit(url).hostname
    try:
        status = httpx.get(url, headers=headers, timeout=CONNECT_LIMIT, trust_env=host not in THIS_MACHINE).status_code
    except (httpx.HTTPError, httpx.InvalidURL, ValueError, OSError, ImportError) as error:
        return f"{host} cannot be asked ({type(error).__name__}).", "Check NIDO_JUDGE_URL, the key and any proxy."
    if status in (401, 403):
        return f"{host} does not accept the key.", "Correct NIDO_JUDGE_KEY or ANTHROPIC_API_KEY."
    if status == 200:
        return f"{host} answers. Nothing was sent to {model}.", ""
    if status in (404, 405, 501) and (configured.kind != "anthropic" or base):  # a gateway need not list models
        return f"{host} answers, but does not list {model}, so neither it nor the key could be checked.", ""
    return f"{host} answered {status} when asked about {model}.", "Check NIDO_JUDGE_MODEL and NIDO_JUDGE_URL."
