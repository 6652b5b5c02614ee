"""`nido feedback`: let a model judge a repository's turns, and report the corrections."""

import sys
from argparse import Namespace
from pathlib import Path

from nido.api import feedback
from nido.errors import Refusal
from nido.failures.judging.model.consent import choice_of, connection_of
from nido.failures.judging.model.runs import run_task
from nido.formats.encoding import decode
from nido.formats.redaction import redact
from nido.llm.configuration import model_name
from nido.llm.prices import price_in_dollars
from nido.llm.task import Scope
from nido.pipeline.analysis import analyse
from nido.processes import exit_cleanly_on_signals
from nido.proposals.chores.install import propose_review_skill
from nido.repos.models import Repository
from nido.repos.registration import find_repository


def run(options: Namespace) -> int:
    repository = find_repository(options.repo)
    actions = {"next": _next, "submit": _submit, "run": _run, "report": _report, "install": _install}
    try:
        actions[options.action](repository, options)
    except feedback.UnknownTask as error:
        print(f"nido: {error}", file=sys.stderr)
        return 2
    return 0


def _next(repository: Repository, options: Namespace) -> None:
    analyse(repository, wait=True)
    since = repository.make_aware(options.since)
    text, progress = feedback.next_batch(repository, options.session, since, options.task, as_json=options.json)
    if text:
        print(progress, file=sys.stderr)
        print(text)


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
    scope = Scope(repository, options.session, repository.make_aware(options.since))
    tasks, model = feedback.select_tasks(options.task), model_name(connection_of(choice_of(repository)))
    exit_cleanly_on_signals()
    for task in tasks:
        estimate = task.estimate(scope)
        dollars = price_in_dollars(model, estimate.tokens_in, estimate.tokens_out)
        price = "" if dollars is None else f", about ${max(dollars, 0.01):.2f}"
        work = f"{estimate.items:,} {task.item_name} to {task.name} with {model}"
        print(f"{work}: about {estimate.tokens:,} tokens{price}.", flush=True)
        done = 0
        for size in run_task(task, scope) if options.yes else []:
            analyse(repository, wait=True)
            done += size
            print(f"Judged {done:,} of {estimate.items:,}.", file=sys.stderr)
    if tasks and not options.yes:
        print("Nothing was sent. Add --yes to go ahead.", file=sys.stderr)


def _report(repository: Repository, options: Namespace) -> None:
    analyse(repository, wait=True)
    print(feedback.report(repository, options.session, repository.make_aware(options.since)))


def _install(repository: Repository, options: Namespace) -> None:
    print(f"The skill waits for approval in the queue, at {propose_review_skill(repository).get_absolute_url()}")
