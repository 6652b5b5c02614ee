"""`nido nightly` runs the nightly maintenance and prints its reports."""

import json
import sys
from argparse import ArgumentParser, Namespace

from nido.cli.options import add_json_option


def add_arguments(parser: ArgumentParser) -> None:
    add_json_option(parser)


def run(options: Namespace) -> int:
    from nido.pipeline.nightly import run_now

    reports = run_now()
    if options.json:
        rows = [r.content | {"posted": r.posted is not None, "post_error": r.post_error or None} for r in reports]
        print(json.dumps({"reports": rows}, ensure_ascii=False, indent=2))
    else:
        print("\n".join(report.markdown for report in reports).rstrip() or "No repository is registered.")
    errors = [
        f"{r.repository.name}: {s['detail']}" for r in reports for s in r.content["steps"] if s["status"] == "failed"
    ]
    errors += [f"{report.repository.name}: {report.post_error}" for report in reports if report.post_error]
    for error in errors:
        print(f"nido: {error}", file=sys.stderr)
    return 1 if errors else 0
