"""`nido export`."""

import sys
from argparse import Namespace

from nido.exports.serialising import as_csv, as_json
from nido.exports.tables import EXPORTS
from nido.pipeline.analysis import analyse
from nido.pipeline.refresh import update_register
from nido.repos.registration import find_repository


def run(options: Namespace) -> None:
    repository = find_repository(options.repo)
    if options.kind not in ("entries", "audit"):
        analyse(repository, wait=True)
    if options.kind == "guardrails":
        update_register(repository, wait=True)
    export, write = EXPORTS[options.kind], as_json if options.format == "json" else as_csv
    sys.stdout.write(write(export.items(repository), export.columns))
