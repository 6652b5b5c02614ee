"""Which forge a git remote is on, and where its API is."""

import re
from dataclasses import dataclass
from urllib.parse import unquote, urlsplit

SCP_LIKE = re.compile(r"(?:[^@/]+@)?(\[[^\]/]+\]|[^:/\\]{2,}):(?!//|:)(.+)")  # One letter is a Windows drive.
ALIASES = {
    "ssh.github.com": "github.com",
    "www.github.com": "github.com",
    "altssh.gitlab.com": "gitlab.com",
    "www.gitlab.com": "gitlab.com",
}


@dataclass(frozen=True)
class Location:
    kind: str
    api_url: str
    project: str


def locate(remote_url: str, kind: str = "") -> Location:
    """Return the forge's kind, API URL and project, without credentials. A part that cannot be worked out is ""."""
    remote_url = remote_url.strip()
    if scp := SCP_LIKE.fullmatch(remote_url):
        remote_url = f"ssh://{scp[1]}/{scp[2]}"
    try:
        parts = urlsplit(remote_url)
        host, port = parts.hostname or "", parts.port
    except ValueError:
        host = ""
    if not host:
        return Location(kind, "", "")
    host = ALIASES.get(host, host)
    kind = kind or _guess_kind(host)
    project = unquote(parts.path).strip("/").removesuffix(".git")
    address = f"[{host}]" if ":" in host else host
    root = f"https://{address}"  # An SSH port says nothing about the web server's.
    if parts.scheme in ("http", "https"):
        root = f"{parts.scheme}://{address}" + (f":{port}" if port else "")
    if kind == "github" and (host == "github.com" or host.endswith(".ghe.com")):
        return Location(kind, f"https://api.{host}", project)
    return Location(kind, {"github": f"{root}/api/v3", "gitlab": f"{root}/api/v4"}.get(kind, ""), project)


def _guess_kind(host: str) -> str:
    words = re.split(r"[.-]", host)
    return "github" if host.endswith(".ghe.com") else next((w for w in words if w in ("github", "gitlab")), "")
