"""`nido feedback` through a checkout's token."""

import sys
import time
from argparse import Namespace
from pathlib import Path

from nido.errors import Refusal
from nido.formats.encoding import decode
from nido.kit.push.checkout import Checkout
from nido.kit.push.login import Login, login_of

ACTIONS = ("next", "submit", "report")
_MAX_ANSWER_BYTES = 1_000_000
_PAUSES = (0.2, 0.3, 0.5, 1, 1, 2, 2, 3, 5, 5, 10)


def login_for(repository: str) -> Login | None:
    """None where the command is for a repository of this machine's own database."""
    try:
        checkout = Checkout.around(Path.cwd())
    except (Refusal, OSError):
        checkout = None
    login = login_of(checkout)
    return login if login and login.repository in ("", repository) else None


def run(login: Login, options: Namespace) -> None:
    from nido.kit.push.client import call_api

    if options.action == "submit":
        asked = {"answer": read_answer(options.file), "judge": options.judge[:100]}
    else:
        _await_analysis(login)
        asked = {"session": options.session, "since": options.since and options.since.isoformat()}
    reply = call_api(login, f"feedback/{options.action}", asked | {"repository": options.repo}, required_field="text")
    if reply.get("progress"):
        print(reply["progress"], file=sys.stderr)
    if reply["text"]:
        print(reply["text"])


def read_answer(name: str) -> str:
    try:
        with sys.stdin.buffer if name == "-" else Path(name).open("rb") as file:
            return decode(file.read(_MAX_ANSWER_BYTES))
    except OSError as error:
        raise Refusal(f"{name} cannot be read: {error.strerror}.") from None


def _await_analysis(login: Login) -> None:
    """A batch lists the patterns that the last answer named. What others push meanwhile is not waited for."""
    from nido.kit.push.client import call_api

    wanted = None
    for pause in _PAUSES:
        status = call_api(login, "status", required_field="analysed_version")
        wanted = wanted or status["evidence_version"]
        if status["analysed_version"] >= wanted:
            return
        time.sleep(pause)
    print("warning: The server is still analysing, so the newest evidence may not be counted.", file=sys.stderr)
