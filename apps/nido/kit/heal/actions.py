"""What `find`, `run`, `verify` and `file` do, and what they tell the agent."""

import json
import shlex
import sys
from argparse import Namespace
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from nido.errors import Refusal
from nido.formats.logs.heals.rendering import NewHeal, SkillChange, Status, proof_of_new
from nido.formats.redaction import redact
from nido.kit.heal import matching, remembered_failures, snapshot
from nido.kit.heal.false_passes import shortcut
from nido.kit.heal.filing import Artifact, artifact, file_heal
from nido.kit.heal.remembered_failures import Failure
from nido.kit.heal.running import Run, execute, launched_as
from nido.kit.heal.symptoms import advice, cleaned, excerpt, symptom_of
from nido.kit.project import Project

MAX_ATTEMPTS = 3
_MOST_SHOWN = 5
_SPELL_SECONDS = 600  # failures this close together are one spell of work


def find(options: Namespace) -> int:
    text = sys.stdin.buffer.read().decode(errors="replace") if options.text == ["-"] else " ".join(options.text)
    found = matching.matches(Project.around(Path.cwd()), text)
    if options.json:
        print(json.dumps(list(map(matching.as_json, found)), ensure_ascii=False, indent=2))
    elif not found:
        _say("No earlier heal matches.")
    else:
        print("\n\n".join(map(matching.described, found[:_MOST_SHOWN])))
        if len(found) > _MOST_SHOWN:
            _say(f"{len(found) - _MOST_SHOWN} more match; --json prints them all.")
    return 0


def run(options: Namespace) -> int:
    argv, command = launched_as(options.command)
    folder = Path.cwd()
    result = execute(argv, folder)
    if result.status and not result.was_interrupted:
        try:
            _note(Project.around(folder), argv, command, folder, result)
        except (Refusal, OSError) as error:  # the status is still the command's
            _say(f"The failure could not be remembered: {error}")
    return result.status


def verify(options: Namespace) -> int:
    project = Project.around(Path.cwd())
    failure = remembered_failures.chosen(project, options.failure, options.key)
    heal, artifacts = _heal(project, options, failure), list(map(artifact, options.artifact))
    if not (folder := Path(failure.folder)).is_dir():
        raise Refusal(f"The command failed in {folder}, which is gone. Use `nido heal file` for what cannot be run.")
    # Before the run, which may write files of its own.
    changes = snapshot.changes(project, failure.snapshot, folder, failure.command, failure.output)
    _say(f"Running failure {failure.id} again: {redact(failure.command)}")
    result = execute(failure.argv, folder)
    if result.was_interrupted:
        raise Refusal("Interrupted. This does not count as an attempt.")
    output = cleaned(project.portable(result.output))
    if result.status:
        doubt = f"It still fails, with status {result.status}. {symptom_of(output).line}".strip()
    else:
        doubt = shortcut(failure.command, failure.output, output, changes)
    if doubt:
        return _failed_attempt(project, failure, heal, artifacts, doubt)

    related = tuple(each.path for each in changes if each.is_involved and each.after.digest)[:10]
    heal = replace(heal, passing_output=excerpt(output, length=5), related_files=related)
    if (proof := proof_of_new(heal)).grade != "sound":
        raise Refusal(f"It passes, but going by --fix that is no proof, so nothing was filed. {proof.reason}")
    _file(project, heal, artifacts, failure)
    remembered_failures.forget(project, failure)
    return 0


def file(options: Namespace) -> int:
    project = Project.around(Path.cwd())
    if options.error:
        output, nothing = cleaned(project.portable(options.error)), snapshot.Snapshot("", {}, False)
        failure = Failure([], options.command, str(Path.cwd()), 0, output, "", nothing)
    else:
        failure = remembered_failures.chosen(project, options.failure, options.key)
    heal = replace(
        _heal(project, options, failure),
        status=Status.ABANDONED if options.abandon else Status.PENDING,
        check=options.command or "",
        passes_when=options.passes_when or "",
    )
    _file(project, heal, list(map(artifact, options.artifact)), failure)
    if failure.argv:
        remembered_failures.remember(project, failure)  # so that `verify` can still prove it
    return 0


def _note(project: Project, argv: list[str], command: str, folder: Path, result: Run) -> None:
    output = cleaned(project.portable(result.output))
    symptom, files = symptom_of(output), snapshot.take(project, folder, command, output)
    failure = Failure(argv, command, str(folder), result.status, output, symptom.signature, files)
    own = [each for each in remembered_failures.remembered(project) if each.session == failure.session]
    if earlier := next((each for each in own if each.id == failure.id and not each.filed_as), None):
        # Running it again neither resets the attempts nor makes a shortcut part of how things stood.
        if earlier.signature == failure.signature:
            failure = replace(earlier, seen=failure.seen, shell=failure.shell, repeats=earlier.repeats + 1)
        elif failure.seen - earlier.seen < _SPELL_SECONDS:
            failure = replace(failure, snapshot=earlier.snapshot, attempts=earlier.attempts, key=earlier.key)
    remembered_failures.remember(project, failure)
    alike = [each for each in own if each.signature == failure.signature]
    items = {_item(each) for each in alike if failure.seen - each.seen < _SPELL_SECONDS} - {_item(failure)}
    failure_class, what_to_do = advice(symptom, failure.repeats, len(items))
    again = f" ({failure.repeats} times now)" if failure.repeats > 1 else ""
    _say(
        f"Failure {failure.id}, status {result.status}{again}: {symptom.signature or 'no message'}",
        f"Class: {failure_class.replace('_', '-')}. {what_to_do}",
        matching.reminder(project, symptom, command),
        f"Once it is fixed: nido heal verify --failure {failure.id} --key KEY --diagnosis TEXT --fix TEXT",
    )


def _item(failure: Failure) -> tuple[str, ...]:
    """The same command with other flags works on the same thing."""
    return failure.folder, *(word for word in failure.command.split() if not word.startswith("-") or "=" in word)


def _failed_attempt(project: Project, failure: Failure, heal: NewHeal, artifacts: list[Artifact], doubt: str) -> int:
    failure.attempts.append(redact(f"{heal.fix} (Diagnosis: {heal.diagnosis}) → {doubt}"))
    failure.key = heal.key
    remembered_failures.remember(project, failure)
    if len(failure.attempts) < MAX_ATTEMPTS:
        _say(f"Not verified, at attempt {len(failure.attempts)} of {MAX_ATTEMPTS}. {doubt}")
        return 1
    _say(f"Not verified. {doubt}", "Stop here, and tell the person what you tried.")
    _file(project, replace(heal, status=Status.ABANDONED, attempts=tuple(failure.attempts)), artifacts, failure)
    remembered_failures.remember(project, failure)
    return 1


def _heal(project: Project, options: Namespace, failure: Failure) -> NewHeal:
    line, skill_change = symptom_of(failure.output).line, None
    if options.skill:
        evidence = options.skill_evidence or f"{options.diagnosis} The error was: {line or 'silent'}"
        skill_change = SkillChange(_skill_path(project, options.skill), options.skill_change, evidence)
    return NewHeal(
        key=options.key,
        status=Status.VERIFIED,
        time=datetime.now().astimezone(),
        command=failure.command,
        folder=project.shown(Path(failure.folder)),
        exit_status=failure.status or None,
        output=excerpt(failure.output, line),
        diagnosis=options.diagnosis,
        fix=options.fix,
        area=options.area,
        priority=options.priority,
        session=failure.session,
        attempts=tuple(failure.attempts),
        skill_change=skill_change,
    )


def _skill_path(project: Project, given: str) -> str:
    for path in (Path(given).expanduser(), project.root / given, project.root / ".claude/skills" / given):
        if (path := path / "SKILL.md" if path.is_dir() else path).is_file():
            return project.shown(path.parent.resolve() / path.name).replace(f"{Path.home()}/", "~/")
    _say(f"No skill was found at {shlex.quote(given)}. The proposal names it as given.")
    return given


def _file(project: Project, heal: NewHeal, artifacts: list[Artifact], failure: Failure) -> None:
    entry = file_heal(project, heal, artifacts, is_recurrence=failure.filed_as != heal.key)
    failure.key = failure.filed_as = heal.key
    times = f", seen {entry.declared_count} times" if entry.declared_count != 1 else ""
    place = f"{project.shown(project.heal_log())}:{entry.line}"
    print(f"Filed as {heal.status}: {entry.entry_id} {heal.key}{times}, at {place}")
    if heal.skill_change:
        print("The Skill Review Proposal waits for a person. Leave the skill as it is.")


def _say(*messages: str) -> None:
    print("\n".join(f"nido: {each}" for each in messages if each), file=sys.stderr)
