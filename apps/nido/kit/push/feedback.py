"""Running `nido feedback` on a team's server, with the checkout's token."""

import sys
import time
from argparse import Namespace
from pathlib import Path

from nido.errors import Refusal
from nido.formats.encoding import decode
from nido.kit.push.checkout import Checkout
from nido.kit.push.login import Login, load_login

ACTIONS = ("next", "submit", "report")
_MAX_ANSWER_BYTES = 1_000_000
_POLL_PAUSES = (0.2, 0.3, 0.5, 1, 1, 2, 2, 3, 5, 5, 10)


def find_login(repository: str) -> Login | None:
    """Return this checkout's login if it is for the repository, or else None."""
    try:
        checkout = Checkout.containing(Path.cwd())
    except (Refusal, OSError):
        checkout = None
    login = load_login(checkout)
    return login if login and login.repository in ("", repository) else None


def run(login: Login, options: Namespace) -> None:
    from nido.kit.push.client import call_api

    if options.action == "submit":
        payload = {"answer": read_answer(options.file), "judge": options.judge[:100]}
    else:
        _wait_for_analysis(login)
        payload = {"session": options.session, "since": options.since and options.since.isoformat()}
    if options.action == "next" and (options.task != "judge" or options.json):  # an older server refuses these fields
        payload |= {"task": options.task, "json": options.json}
    reply = call_api(login, f"feedback/{options.action}", payload | {"repository": options.repo}, required_field="text")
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


def _wait_for_analysis(login: Login) -> None:
    """Wait until the server has analysed what it holds, so that the next batch lists the newest patterns."""
    from nido.kit.push.client import call_api

    wanted = None
    for pause in _POLL_PAUSES:
        status = call_api(login, "status", required_field="analysed_version")
        wanted = wanted or status["evidence_version"]
        if status["analysed_version"] >= wanted:
            return
        time.sleep(pause)
    print("warning: The server is still analysing, so the newest evidence may not be counted.", file=sys.stderr)
