"""What the agent is asked to do."""

import json

from django.conf import settings

from nido import datafiles
from nido.failures.models import Occurrence
from nido.proposals.models import Proposal

_QUOTES, _LENGTH = 8, 1500


def task_for(proposal: Proposal, feedback: str = "") -> str:
    """Evidence is one JSON value a line, so that nothing in it can pose as a part of the task."""
    repository = proposal.repository
    occurrences = proposal.pattern.occurrences()[:_QUOTES] if proposal.pattern else []
    problem = {"problem": proposal.title, "why_now": proposal.reason, "rule": proposal.rule}
    opened = "".join(f", `{pattern}`" for pattern in repository.open_paths)
    template = datafiles.read_text(__file__, "task.md")
    text = template.format(
        evidence="\n".join(json.dumps(item, ensure_ascii=False) for item in [problem, *map(_facts, occurrences)]),
        opened=opened,
        deleting="You may delete such files." if repository.may_delete else "Delete no file.",
        lines=settings.REPAIR_MAX_LINES,
        check=f"Afterwards `{repository.check_command}` has to pass." if repository.check_command else "",
    )
    return (
        f"{text}\n## Your last attempt was not accepted\n\nIts edits are still here.\n\n{feedback}\n"
        if feedback
        else text
    )


def _facts(occurrence: Occurrence) -> dict[str, object]:
    if turn := occurrence.turn:
        return {"agent_did": turn.actions, "person_said": turn.text[:_LENGTH], "agent_replied": turn.reply[:_LENGTH]}
    if failure := occurrence.failure:
        return {"agent_ran": failure.target, "error": failure.message[:_LENGTH]}
    if entry := occurrence.entry:
        return {"log_entry": entry.text[:_LENGTH]}
    return {occurrence.kind: occurrence.text[:_LENGTH]}
