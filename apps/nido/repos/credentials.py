"""Tokens for remotes and forges. Each is sent only to its own host, and never appears on a command line."""

from contextlib import suppress
from urllib.parse import urlsplit

from django.conf import settings

from nido.repos.git import TOKEN_VARIABLE, Git, GitError

# `printf` is built into the shell, so the token appears in no process's arguments.
_HELPER = f"""!f() {{ printf 'username=x-access-token\\npassword=%s\\n' "${TOKEN_VARIABLE}"; }}; f"""


def credential_url(url: str) -> str:
    """Return the scheme and host under which git stores the URL's credentials; https for an ssh remote."""
    parts = urlsplit(url if "://" in url else f"ssh://{url.replace(':', '/', 1)}")
    return f"{parts.scheme}://{parts.netloc}" if parts.scheme.startswith("http") else f"https://{parts.hostname or ''}"


def configured_token(url: str) -> str:
    return str(settings.GIT_TOKENS.get(urlsplit(credential_url(url)).netloc.lower(), ""))


def run_authenticated(git: Git, url: str, *arguments: str) -> str:
    """Run git with the host's token, if one is configured. Git's own helpers are then off, or they would store it."""
    if not (token := configured_token(url)):
        return git.run_text(*arguments)
    helper = f"credential.{credential_url(url)}.helper"
    return git.run_text("-c", f"{helper}=", "-c", f"{helper}={_HELPER}", *arguments, env={TOKEN_VARIABLE: token})


def forge_token(git: Git, url: str) -> str:
    """Return the configured token for the URL, or else the one in git's credential helper, or else ""."""
    if token := configured_token(url):
        return token
    with suppress(GitError):  # no helper knows the host
        answer = git.run_text("credential", "fill", stdin=f"url={credential_url(url)}\n\n".encode())
        return dict(line.partition("=")[::2] for line in answer.splitlines()).get("password", "")
    return ""
