"""`nido link`."""

from argparse import Namespace
from pathlib import Path

from django.conf import settings

from nido.dashboard.sign_in_links import sign_in_path
from nido.errors import Refusal

ADDRESS_FILE = Path(settings.NIDO_HOME) / "address"


def run(options: Namespace) -> None:
    if not settings.PUBLIC_URL and not ADDRESS_FILE.exists():
        raise Refusal("No server has run here yet. `nido serve` prints a link when it starts.")
    print((settings.PUBLIC_URL or ADDRESS_FILE.read_text()) + sign_in_path())
