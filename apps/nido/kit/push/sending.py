"""Sending the new uploads to the server, or printing them for a dry run."""

import gzip
import sys
from collections import Counter
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from nido.errors import Refusal
from nido.kit.push.changed_files import changed_files
from nido.kit.push.checkout import Checkout
from nido.kit.push.login import Login
from nido.kit.push.outbox import Outbox, ReadProgress, open_outbox


def push(checkout: Checkout, login: Login, *, again: bool) -> str:
    """Add what is new to the outbox, send everything in it, and return a summary."""
    sent: Counter[str] = Counter()
    with open_outbox(checkout.private_folder / login.key) as outbox:
        for body, marks in _new_uploads(checkout, login.folders, outbox, again=again):
            outbox.add(body, marks)
        outbox.forget({path for path in outbox.stamps if path not in outbox.origins and not Path(path).exists()})
        outbox.save()
        if not (waiting := outbox.waiting()):
            return "Nothing new."

        from nido.kit.push.client import call_api

        for done, path in enumerate(waiting):
            try:
                receipt = call_api(login, "uploads", path.read_bytes(), required_field="turns")
            except Refusal as refusal:
                raise Refusal(f"{refusal} Uploads kept for the next push: {len(waiting) - done}.") from None
            path.unlink()
            sent.update({kind: count for kind, count in receipt.items() if isinstance(count, int)})
    return (
        f"Sent to {login.url}. Turns: {sent['turns']:,}. Tool calls: {sent['calls']:,}. "
        f"Tool failures: {sent['failures']:,}. Log entries: {sent['entries']:,}."
    )


def dry_run(checkout: Checkout, login: Login | None, *, again: bool) -> None:
    """Print the exact body of each request on a line. It needs no login, and marks nothing as read."""
    with open_outbox(checkout.private_folder / (login.key if login else "preview")) as outbox:
        new = (body for body, _ in _new_uploads(checkout, login.folders if login else [], outbox, again=again) if body)
        count = 0
        for body in chain((path.read_bytes() for path in outbox.waiting()), new):
            sys.stdout.buffer.write(gzip.decompress(body) + b"\n")
            count += 1
    print(f"Uploads that would leave: {count}. Nothing was sent.", file=sys.stderr)


def _new_uploads(
    checkout: Checkout, folders: list[str], outbox: Outbox, *, again: bool
) -> Iterator[tuple[bytes, list[ReadProgress]]]:
    if files := changed_files(checkout, folders, outbox, again=again):
        from nido.kit.push.packing import pack_uploads

        yield from pack_uploads(files, outbox)
