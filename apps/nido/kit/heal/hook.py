"""The Claude Code hook that shows an agent the proven heal for a command that has just failed."""

import json
import os
import re
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from nido.formats.rulefiles.hooks import with_hook
from nido.kit.project import Project

EVENT = "PostToolUseFailure"
COMMAND = "command -v nido >/dev/null 2>&1 && nido heal hook || true"  # a teammate may have no Nido, or an old one


def registered(settings_text: str) -> str:
    """The text of `.claude/settings.json` with the hook in it. May raise Uneditable."""
    return with_hook(settings_text, COMMAND, {EVENT: ["Bash"]}, ".claude/settings.json")


def main() -> int:
    with suppress(Exception):  # the agent has one failure to deal with already
        if context := _context(json.loads(sys.stdin.buffer.read().decode(errors="replace"))):
            print(json.dumps({"hookSpecificOutput": {"hookEventName": EVENT, "additionalContext": context}}))
    return 0


def _context(call: dict[str, Any]) -> str:
    command = call["tool_input"]["command"]
    if call.get("is_interrupt") or re.search(r"\bnido heal (?:run|verify)\b", command):  # these have said it already
        return ""
    folders = dict.fromkeys(filter(None, [call.get("cwd") or Path.cwd(), os.environ.get("CLAUDE_PROJECT_DIR")]))
    projects = (Project.around(Path(folder)) for folder in folders)
    if not (project := next((each for each in projects if each.logs()), None)):
        return ""

    from nido.kit.heal import matching, symptoms  # most of the start-up time, so only where there is a log

    output = symptoms.cleaned(project.portable(re.sub(r"\A(?:Error: )?Exit code:? -?\d+", "", call["error"])))
    return matching.reminder(project, symptoms.symptom_of(output), command)
