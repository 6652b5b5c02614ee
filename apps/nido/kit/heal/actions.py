"""The `nido heal` actions `find`, `run`, `verify` and `file`. Each returns its exit status."""

import json
import shlex
import sys
from argparse import Namespace
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from nido.errors import Refusal
from nido.formats.logs.heals.rendering import HealStatus, NewHeal, SkillChange, proof_of_new
from nido.formats.redaction import redact
from nido.kit.heal import matching, remembered_failures, snapshot
from nido.kit.heal.false_passes import explain_false_pass
from nido.kit.heal.filing import Artifact, file_heal, read_artifact
from nido.kit.heal.remembered_failures import Failure
from nido.kit.heal.running import CommandResult, build_command, execute
from nido.kit.heal.symptoms import choose_advice, clean_output, excerpt, find_symptom
from nido.kit.project import LocalProject

MAX_ATTEMPTS = 3
_MAX_SHOWN = 5
_SAME_TASK_SECONDS = 600  # failures this close together belong to the same task


def find(options: Namespace) -> int:
    text = sys.stdin.buffer.read().decode(errors="replace") if options.text == ["-"] else " ".join(options.text)
    found = matching.find_matches(LocalProject.containing(Path.cwd()), text)
    if options.json:
        print(json.dumps(list(map(matching.as_json, found)), ensure_ascii=False, indent=2))
    elif not found:
        _print_notice("No earlier heal matches.")
    else:
        print("\n\n".join(map(matching.format_match, found[:_MAX_SHOWN])))
        if len(found) > _MAX_SHOWN:
            _print_notice(f"{len(found) - _MAX_SHOWN} more match; --json prints them all.")
    return 0


def run(options: Namespace) -> int:
    argv, command = build_command(options.command)
    folder = Path.cwd()
    result = execute(argv, folder)
    if result.status and not result.was_interrupted:
        try:
            _remember_and_advise(LocalProject.containing(folder), argv, command, folder, result)
        except (Refusal, OSError) as error:  # the status is still the command's
            _print_notice(f"The failure could not be remembered: {error}")
    return result.status


def verify(options: Namespace) -> int:
    """Run a remembered failure's command again, and file the heal if it really passes."""
    project = LocalProject.containing(Path.cwd())
    failure = remembered_failures.select(project, options.failure, options.key)
    heal, artifacts = _build_heal(project, options, failure), list(map(read_artifact, options.artifact))
    if not (folder := Path(failure.folder)).is_dir():
        raise Refusal(f"The command failed in {folder}, which is gone. Use `nido heal file` for what cannot be run.")
    # Compare before the run, which may write files of its own.
    changes = snapshot.find_changes(project, failure.snapshot, folder, failure.command, failure.output)
    _print_notice(f"Running failure {failure.id} again: {redact(failure.command)}")
    result = execute(failure.argv, folder)
    if result.was_interrupted:
        raise Refusal("Interrupted. This does not count as an attempt.")
    output = clean_output(project.strip_root(result.output))
    if result.status:
        problem = f"It still fails, with status {result.status}. {find_symptom(output).line}".strip()
    else:
        problem = explain_false_pass(failure.command, failure.output, output, changes)
    if problem:
        return _record_failed_attempt(project, failure, heal, artifacts, problem)

    related = tuple(each.path for each in changes if each.is_involved and each.after.digest)[:10]
    heal = replace(heal, passing_output=excerpt(output, length=5), related_files=related)
    if (proof := proof_of_new(heal)).grade != "sound":
        raise Refusal(f"It passes, but given what --fix says, that is no proof, so nothing was filed. {proof.reason}")
    _file_and_report(project, heal, artifacts, failure)
    remembered_failures.forget(project, failure)
    return 0


def file(options: Namespace) -> int:
    """File a heal without running anything, as waiting for verification or as abandoned."""
    project = LocalProject.containing(Path.cwd())
    if options.error:
        output, no_snapshot = clean_output(project.strip_root(options.error)), snapshot.WorktreeSnapshot("", {}, False)
        failure = Failure([], options.command, str(Path.cwd()), 0, output, "", no_snapshot)
    else:
        failure = remembered_failures.select(project, options.failure, options.key)
    heal = replace(
        _build_heal(project, options, failure),
        status=HealStatus.ABANDONED if options.abandon else HealStatus.PENDING,
        check=options.command or "",
        passes_when=options.passes_when or "",
    )
    _file_and_report(project, heal, list(map(read_artifact, options.artifact)), failure)
    if failure.argv:
        remembered_failures.remember(project, failure)  # so that `verify` can still prove it
    return 0


def _remember_and_advise(
    project: LocalProject, argv: list[str], command: str, folder: Path, result: CommandResult
) -> None:
    output = clean_output(project.strip_root(result.output))
    symptom, files = find_symptom(output), snapshot.take(project, folder, command, output)
    failure = Failure(argv, command, str(folder), result.status, output, symptom.signature, files)
    own = [each for each in remembered_failures.load_all(project) if each.session == failure.session]
    if earlier := next((each for each in own if each.id == failure.id and not each.filed_as), None):
        # Keep the first snapshot and the attempts, or running the command again would hide an edit from `verify`.
        if earlier.signature == failure.signature:
            failure = replace(earlier, seen=failure.seen, shell=failure.shell, repeats=earlier.repeats + 1)
        elif failure.seen - earlier.seen < _SAME_TASK_SECONDS:
            failure = replace(failure, snapshot=earlier.snapshot, attempts=earlier.attempts, key=earlier.key)
    remembered_failures.remember(project, failure)
    same_error = [each for each in own if each.signature == failure.signature]
    other_targets = {_command_target(each) for each in same_error if failure.seen - each.seen < _SAME_TASK_SECONDS} - {
        _command_target(failure)
    }
    failure_class, what_to_do = choose_advice(symptom, failure.repeats, len(other_targets))
    again = f" ({failure.repeats} times now)" if failure.repeats > 1 else ""
    _print_notice(
        f"Failure {failure.id}, status {result.status}{again}: {symptom.signature or 'no message'}",
        f"Class: {failure_class.replace('_', '-')}. {what_to_do}",
        matching.build_reminder(project, symptom, command),
        f"Once it is fixed: nido heal verify --failure {failure.id} --key KEY --diagnosis TEXT --fix TEXT",
    )


def _command_target(failure: Failure) -> tuple[str, ...]:
    """Return what the command works on: its folder and its words, without the flags."""
    return failure.folder, *(word for word in failure.command.split() if not word.startswith("-") or "=" in word)


def _record_failed_attempt(
    project: LocalProject, failure: Failure, heal: NewHeal, artifacts: list[Artifact], problem: str
) -> int:
    """Count the attempt, and after the last one, file the heal as abandoned."""
    failure.attempts.append(redact(f"{heal.fix} (Diagnosis: {heal.diagnosis}) → {problem}"))
    failure.key = heal.key
    remembered_failures.remember(project, failure)
    if len(failure.attempts) < MAX_ATTEMPTS:
        _print_notice(f"Not verified, at attempt {len(failure.attempts)} of {MAX_ATTEMPTS}. {problem}")
        return 1
    _print_notice(f"Not verified. {problem}", "Stop here, and tell the person what you tried.")
    _file_and_report(
        project, replace(heal, status=HealStatus.ABANDONED, attempts=tuple(failure.attempts)), artifacts, failure
    )
    remembered_failures.remember(project, failure)
    return 1


def _build_heal(project: LocalProject, options: Namespace, failure: Failure) -> NewHeal:
    line, skill_change = find_symptom(failure.output).line, None
    if options.skill:
        evidence = options.skill_evidence or f"{options.diagnosis} The error was: {line or 'silent'}"
        skill_change = SkillChange(_skill_path(project, options.skill), options.skill_change, evidence)
    return NewHeal(
        key=options.key,
        status=HealStatus.VERIFIED,
        time=datetime.now().astimezone(),
        command=failure.command,
        folder=project.display_path(Path(failure.folder)),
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


def _skill_path(project: LocalProject, given: str) -> str:
    for path in (Path(given).expanduser(), project.root / given, project.root / ".claude/skills" / given):
        if (path := path / "SKILL.md" if path.is_dir() else path).is_file():
            return project.display_path(path.parent.resolve() / path.name).replace(f"{Path.home()}/", "~/")
    _print_notice(f"No skill was found at {shlex.quote(given)}. The proposal names it as given.")
    return given


def _file_and_report(project: LocalProject, heal: NewHeal, artifacts: list[Artifact], failure: Failure) -> None:
    entry = file_heal(project, heal, artifacts, is_recurrence=failure.filed_as != heal.key)
    failure.key = failure.filed_as = heal.key
    times = f", seen {entry.declared_count} times" if entry.declared_count != 1 else ""
    place = f"{project.display_path(project.heal_log())}:{entry.line}"
    print(f"Filed as {heal.status}: {entry.entry_id} {heal.key}{times}, at {place}")
    if heal.skill_change:
        print("The Skill Review Proposal waits for a person. Leave the skill as it is.")


def _print_notice(*messages: str) -> None:
    print("\n".join(f"nido: {each}" for each in messages if each), file=sys.stderr)
