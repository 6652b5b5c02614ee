"""`nido nightly`."""

import json
import sys
from argparse import Namespace

from nido.pipeline.nightly import run_now


def run(options: Namespace) -> int:
    reports = run_now()
    if options.json:
        posting = [{"posted": report.posted is not None, "post_error": report.post_error or None} for report in reports]
        rows = [report.content | facts for report, facts in zip(reports, posting, strict=True)]
        print(json.dumps({"reports": rows}, ensure_ascii=False, indent=2))
    else:
        print("\n".join(report.markdown for report in reports).rstrip() or "No repository is registered.")
    troubles = [
        f"{r.repository.name}: {s['detail']}" for r in reports for s in r.content["steps"] if s["status"] == "failed"
    ]
    troubles += [f"{report.repository.name}: {report.post_error}" for report in reports if report.post_error]
    for trouble in troubles:
        print(f"nido: {trouble}", file=sys.stderr)
    return 1 if troubles else 0
