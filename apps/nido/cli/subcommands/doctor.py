"""`nido doctor` prints one line for each check, with advice where something is wrong."""

import json
from argparse import ArgumentParser, Namespace

from nido.cli.options import add_json_option


def add_arguments(parser: ArgumentParser) -> None:
    add_json_option(parser)


def run(options: Namespace) -> int:
    from nido.cli.doctor.checks import hide_secrets, run_checks

    checks = []
    for result in run_checks():
        detail = hide_secrets(result.detail)
        checks.append({"check": result.check, "ok": not result.advice, "detail": detail, "mend": result.advice or None})
        if not options.json:
            label = "WRONG" if result.advice else "ok"
            print(f"{label:5} {result.check}: {detail} {result.advice}".rstrip(), flush=True)
    all_ok = all(check["ok"] for check in checks)
    if options.json:
        print(json.dumps({"ok": all_ok, "checks": checks}, ensure_ascii=False, indent=2))
    return 0 if all_ok else 1
