"""`nido link` prints a sign-in link for the running server."""

from argparse import Namespace
from pathlib import Path

from django.conf import settings

from nido.errors import Refusal

ADDRESS_FILE = "address"  # in the data folder; `nido serve` writes its URL there


def run(options: Namespace) -> None:
    from nido.dashboard.sign_in_links import sign_in_path

    address_file = Path(settings.NIDO_HOME, ADDRESS_FILE)
    if not settings.PUBLIC_URL and not address_file.exists():
        raise Refusal("No server has run here yet. `nido serve` prints a link when it starts.")
    print((settings.PUBLIC_URL or address_file.read_text()) + sign_in_path())
