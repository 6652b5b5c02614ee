"""`nido feedback`: let a model judge a repository's turns, and report the corrections."""

import sys
from argparse import Namespace
from pathlib import Path

from nido.api import feedback
from nido.errors import Refusal
from nido.failures.judging.model.runs import run_task
from nido.formats.encoding import decode
from nido.formats.redaction import redact
from nido.llm.configuration import model_name
from nido.llm.task import Scope
from nido.pipeline.analysis import analyse
from nido.pipeline.model_tasks import DEFAULT_TASK, find_task
from nido.proposals.chores.install import propose_skill
from nido.repos.models import Repository
from nido.repos.registration import find_repository


def run(options: Namespace) -> None:
    repository = find_repository(options.repo)
    actions = {"next": _next, "submit": _submit, "run": _run, "report": _report, "install": _install}
    actions[options.action](repository, options)


def _next(repository: Repository, options: Namespace) -> None:
    analyse(repository, wait=True)
    prompt, progress = feedback.next_batch(repository, options.session, repository.make_aware(options.since))
    if prompt:
        print(progress, file=sys.stderr)
        print(prompt)


def _submit(repository: Repository, options: Namespace) -> None:
    try:
        with sys.stdin.buffer if options.file == "-" else Path(options.file).open("rb") as file:
            text = decode(file.read(feedback.MAX_ANSWER_LENGTH))
    except OSError as error:
        raise Refusal(f"{options.file} cannot be read: {error.strerror}.") from None
    summary = feedback.submit(repository, text, redact(options.judge.strip())[:100] or "a model")
    analyse(repository, wait=True)
    print(summary)


def _run(repository: Repository, options: Namespace) -> None:
    analyse(repository, wait=True)
    task, scope = find_task(DEFAULT_TASK), Scope(repository, options.session, repository.make_aware(options.since))
    estimate = task.estimate(scope)
    price = "" if estimate.dollars is None else f", about ${max(estimate.dollars, 0.01):.2f}"
    work = f"{estimate.items:,} {task.item_name} to {task.name} with {model_name()}"
    print(f"{work}: about {estimate.tokens:,} tokens{price}.", flush=True)
    if not options.yes:
        print("Nothing was sent. Add --yes to go ahead.", file=sys.stderr)
        return
    done = 0
    for size in run_task(task, scope):
        analyse(repository, wait=True)
        done += size
        print(f"Judged {done:,} of {estimate.items:,}.", file=sys.stderr)


def _report(repository: Repository, options: Namespace) -> None:
    analyse(repository, wait=True)
    print(feedback.report(repository, options.session, repository.make_aware(options.since)))


def _install(repository: Repository, options: Namespace) -> None:
    print(f"The skill waits for approval in the queue, at {propose_skill(repository, 'feedback').get_absolute_url()}")
