"""The `nido` command's arguments. Each command names the module in `commands` that runs it."""

import argparse
import re
from datetime import UTC, datetime, timedelta
from pathlib import Path

DEFAULT_PORT = 8642
EXPORT_KINDS = ["entries", "occurrences", "candidates", "patterns", "proposals", "guardrails", "audit"]
CURRENT_SESSION = "current"


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="nido", description="The human gate between an agent's failures and its rules."
    )
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def command(name: str, module: str, summary: str, *, takes_repo: bool = False) -> argparse.ArgumentParser:
        added = commands.add_parser(name, help=summary, description=summary)
        added.set_defaults(module=module)
        if takes_repo:
            added.add_argument("--repo", required=True, metavar="NAME")
        return added

    serve = command("serve", "serve", "Serve the dashboard, and keep importing the registered repositories.")
    serve.add_argument("path", nargs="?", metavar="PATH", help="a checkout to register")
    serve.add_argument("--port", type=_port, metavar="N", help=f"default: {DEFAULT_PORT}, or a free one if it is taken")
    serve.add_argument("--host", default="127.0.0.1", help="the address to listen on (default: loopback)")
    serve.add_argument("--no-browser", action="store_true")

    command("link", "link", "Print a new sign-in link for the running server.")

    repo = command("repo", "repo", "Manage repositories.").add_subparsers(metavar="ACTION", required=True)
    add = repo.add_parser("add", help="Register a repository. Imports nothing.")
    add.add_argument("location", metavar="PATH_OR_URL")
    add.add_argument("--name", required=True)
    add.add_argument("--branch", default="", metavar="B", help="where commits go (default: the current branch)")
    add.add_argument("--timezone", default="", metavar="TZ", help="for days and weeks (default: this machine's)")
    add.add_argument("--folder", action="append", metavar="GLOB", help="also take the transcripts of these folders")
    add.add_argument("--language", choices=["en", "ja"], help="of a ledger that Nido starts (default: en)")
    add.add_argument("--route", choices=["local", "push", "request"], help="default: local, or push for a URL")
    add.add_argument("--forge", choices=["github", "gitlab"], default="", help="default: told from the remote's host")
    add.add_argument("--forge-url", default="", metavar="URL", help="its API, if that is not at the usual place")
    add.add_argument("--check", metavar="COMMAND", help="what an agent's repair has to pass")
    add.add_argument("--open-path", action="append", metavar="GLOB", help="a repair may also write these")
    add.add_argument("--allow-deleting", action=argparse.BooleanOptionalAction, help="a diff may delete a file")

    importing = command("import", "import_files", "Import transcripts and logs.", takes_repo=True)
    importing.add_argument("paths", nargs="*", type=Path, metavar="PATH", help="default: the repository's own")
    importing.add_argument("--session", nargs="?", const=CURRENT_SESSION, metavar="ID", help="only this session")
    importing.add_argument("--since", type=_time, metavar="TIME", help="only transcripts active since 2026-07-01 or 7d")
    importing.add_argument("--defer", action="store_true", help="store everything, and leave the analysis for later")
    importing.add_argument("--json", action="store_true")

    export = command("export", "export", "Print what Nido holds.", takes_repo=True)
    export.add_argument("kind", choices=EXPORT_KINDS, metavar="KIND", help=", ".join(EXPORT_KINDS))
    export.add_argument("--format", choices=["json", "csv"], default="json")

    command("health", "health", "Print the weekly figures.", takes_repo=True).add_argument(
        "--json", action="store_true"
    )

    feedback = command("feedback", "feedback", "Have a model judge turns.")
    actions = feedback.add_subparsers(dest="action", metavar="ACTION", required=True)
    for name, summary in [
        ("next", "Print the next batch, with its instructions; nothing when none is left."),
        ("submit", "Take a model's answer to a batch."),
        ("run", "Show the estimate, then ask the configured model."),
        ("report", "List the corrections, with their counts, verdicts and suggested destinations."),
        ("install", "Propose the /feedback skill in the queue."),
    ]:
        action = actions.add_parser(name, help=summary, description=summary)
        action.add_argument("--repo", required=True, metavar="NAME")
        if name in ("next", "run", "report"):
            action.add_argument("--session", nargs="?", const=CURRENT_SESSION, metavar="ID", help="only this session")
            action.add_argument("--since", type=_time, metavar="TIME", help="only turns since 2026-07-01 or 7d")
    actions.choices["submit"].add_argument("file", metavar="FILE", help="- is standard input")
    actions.choices["submit"].add_argument("--judge", default="a coding agent", metavar="NAME", help="who answered")
    actions.choices["run"].add_argument("--yes", action="store_true", help="without it, only the estimate is shown")

    commands.add_parser("heal", help="Find, verify and file heals in a checkout; see `nido heal --help`.")

    commands.add_parser("push", help="Send this checkout's transcripts to a team's server; see `nido push --help`.")

    command("nightly", "nightly", "Run the nightly maintenance now.").add_argument("--json", action="store_true")

    user = command("user", "user", "Manage accounts.").add_subparsers(dest="action", metavar="ACTION", required=True)
    new = user.add_parser("add", help="Make an account, and print a link at which its password is set.")
    new.add_argument("--email", default="", help="for the commits that this person approves")
    new.add_argument("--admin", action="store_true", help="an admin of the server, and so of every repository")
    user.add_parser("reset", help="Print a link at which a new password is set.")
    user.add_parser("disable", help="Stop an account and its tokens from working.")
    user.add_parser("erase", help="Erase all that a person has uploaded.").add_argument("--yes", action="store_true")
    for action in user.choices.values():
        action.add_argument("username", metavar="NAME")
    user.add_parser("list", help="List the accounts and their roles.")

    command("doctor", "doctor", "Check the database, broker, workers, git access and model.").add_argument(
        "--json", action="store_true"
    )
    command("backup", "backup", "Write all of Nido's data to one file.").add_argument("file", type=Path, metavar="FILE")
    command("restore", "restore", "Load a backup into an empty database.").add_argument(
        "file", type=Path, metavar="FILE"
    )
    command("migrate", "migrate", "Bring the database up to date, as every command does first.")

    worker = command("worker", "worker", "Run a Celery worker. Needs REDIS_URL.")
    worker.add_argument("--concurrency", type=int, default=2, metavar="N")
    command("beat", "beat", "Run Celery's scheduler. Needs REDIS_URL.")
    return parser


def _port(text: str) -> int:
    if not text.isdecimal() or int(text) > 65535:
        raise argparse.ArgumentTypeError(f"{text} is not a port between 0 and 65535")
    return int(text)


def _time(text: str) -> datetime:
    """A time with no offset stays naive here, and is later read in the repository's time zone."""
    if ago := re.fullmatch(r"(\d{1,4}) ?([mhdw])", text):
        unit = {"m": "minutes", "h": "hours", "d": "days", "w": "weeks"}[ago[2]]
        return datetime.now(UTC) - timedelta(**{unit: int(ago[1])})
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text} is not a time such as 2026-07-01, 2026-07-01T09:00 or 7d") from None
