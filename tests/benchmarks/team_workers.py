"""Two Celery workers against one, on the same backlog in one repository and in several.

.venv/bin/python -m tests.benchmarks.team_workers [--conversations 800] [--rounds 3]
"""

import argparse
import json
import random
import statistics
import time
from collections import defaultdict

from django.db.models import F, Sum

from tests.benchmarks.team_setting import team_setting
from tests.benchmarks.team_uploads import TURNS, conversation, made_up_rule
from tests.support.checkout import Checkout
from tests.support.command import Nido
from tests.support.services import eventually

_SEVERAL, _AN_UPLOAD, _CONVERSATIONS_A_RULE = 4, 50, 4


def store_backlog(folder, repositories, conversations):
    from nido.formats.upload import Upload, clean, decode_body
    from nido.ingest.pushes import store_upload
    from nido.repos.registration import add_repository
    from tests.benchmarks.team_data import add_people

    rows = [add_repository(str(Checkout(folder / f"r{n}").path), f"r{n}") for n in range(repositories)]
    [person], chance, each = add_people(rows, 1), random.Random(0), conversations // repositories
    for repository in rows:
        rules = [made_up_rule(chance) for _ in range(each // _CONVERSATIONS_A_RULE)]
        for start in range(0, each, _AN_UPLOAD):
            transcripts = [conversation(chance, rules) for _ in range(min(_AN_UPLOAD, each - start))]
            clean(upload := decode_body(json.dumps({"transcripts": transcripts}).encode(), Upload))
            store_upload(repository, person, upload)
    return each * repositories * TURNS


def drain(folder, workers, turns):
    """Seconds from waking workers that are up until nothing is due, and how many of them took part."""
    from nido.config.celery import app
    from nido.failures.models import Pattern
    from nido.pipeline.tasks import request_analysis
    from nido.repos.models import Lease, Repository

    nido, took_part = Nido(folder), set()
    try:
        names = [f"slow-{nido.start('worker', '--concurrency', 1).pid}" for _ in range(workers)]
        eventually(
            lambda: {*names} <= {name.split("@")[0] for reply in app.control.ping(timeout=0.5) for name in reply}
        )
        began = time.monotonic()
        for repository in Repository.objects.all():
            for _ in range(workers):  # as pushes do, so that each worker is offered each repository
                request_analysis(repository)

        def is_done():
            took_part.update(Lease.objects.filter(name__startswith="analyse").values_list("pid", flat=True))
            return not Repository.objects.filter(analysed_version__lt=F("evidence_version")).exists()

        eventually(is_done, seconds=900)
        seconds = time.monotonic() - began
    finally:
        nido.stop()
        app.control.purge()
    assert (counted := Pattern.objects.aggregate(n=Sum("times_asked"))["n"]) == turns, (counted, turns)
    return seconds, len(took_part)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--conversations", type=int, default=800)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    with team_setting() as setting:
        for repositories in (1, _SEVERAL):
            setting.create(backlog := f"backlog{repositories}")
            turns, runs = (
                store_backlog(setting.folder / backlog, repositories, options.conversations),
                defaultdict(list),
            )
            for turn in range(options.rounds):
                for workers in (2, 1) if turn % 2 else (1, 2):
                    setting.create(f"{backlog}_{turn}_{workers}", template=backlog)
                    runs[workers].append(drain(setting.folder, workers, turns))
            one, two = (statistics.median(seconds for seconds, _ in runs[workers]) for workers in (1, 2))
            ratios = sorted(alone / together for (alone, _), (together, _) in zip(runs[1], runs[2], strict=True))
            print(
                f"repositories: {repositories}, turns: {turns}; one worker {one:.1f} s, two {two:.1f} s: "
                f"{one / two:.2f} times as fast ({ratios[0]:.2f} to {ratios[-1]:.2f}); "
                f"{max(busy for _, busy in runs[2])} of the two took part",
                flush=True,
            )


if __name__ == "__main__":
    main()
