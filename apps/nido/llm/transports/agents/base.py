"""What the coding agents share: checking that one can be isolated, running it, and saying who pays for it."""

import os
import re
import shutil
from abc import ABC, abstractmethod
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any

from nido.llm.transports.command import run_in_empty_folder
from nido.llm.transports.types import Reply, TransportError, append_output

_HELP_TIME_LIMIT = 30


class AgentProgram(ABC):
    program: str  # its name on PATH, which is also its value of NIDO_JUDGE
    label: str
    vendor: str
    default_model = ""  # empty leaves the choice to the agent
    help_arguments: tuple[str, ...]
    required_flags: tuple[str, ...]  # a version whose help lacks one of these cannot be isolated
    account_variables: tuple[str, ...]  # the first that is set replaces the agent's own login
    url_variable: str  # sends the requests to a gateway instead of the vendor

    @abstractmethod
    def ask(self, model: str, prompt: str, schema: dict[str, Any]) -> Reply:
        """Return the agent's answer, or raise a TransportError with its own message."""

    def find_account_variable(self) -> str:
        """Return the variable that names the paying account, or an empty string if the agent's login pays."""
        return next((name for name in self.account_variables if os.environ.get(name)), "")

    def check_isolation(self) -> Future[str] | None:
        """Start or reuse a background check, whose result says why the agent cannot be used. None if not on PATH."""
        path = shutil.which(self.program)
        return _start_check(self, path, Path(path).stat().st_mtime_ns) if path else None

    def run(self, arguments: list[str], prompt: str) -> tuple[str, str]:
        """Return the agent's standard output and standard error. Refuse a version that cannot be isolated."""
        check = self.check_isolation()
        if obstacle := check.result() if check else f"`{self.program}` is not on Nido's PATH.":
            raise TransportError(obstacle, is_permanent=True)
        return run_in_empty_folder([self.program, *arguments], prompt)[1:]

    def build_error(self, message: str, tokens: int | None) -> TransportError:
        key = os.environ.get(self.find_account_variable(), "")
        text = append_output(f"{self.label} gave no answer.", message, key if len(key) > len("false") else "")
        return TransportError(text, is_permanent=not tokens, tokens=tokens or 0)


@cache
def _start_check(agent: AgentProgram, path: str, modified: int) -> Future[str]:
    """Check the program in a thread. `modified` is part of the cache's key, so that an update is checked again."""
    pool = ThreadPoolExecutor(1)
    check = pool.submit(_find_obstacle, agent, path)
    pool.shutdown(wait=False)
    return check


def _find_obstacle(agent: AgentProgram, path: str) -> str:
    try:
        status, output, errors = run_in_empty_folder([path, *agent.help_arguments], "", _HELP_TIME_LIMIT)
    except TransportError as error:
        return f"{agent.label} did not show its help. {error}"
    if status != 0:
        return append_output(f"{agent.label} did not show its help.", errors or output, key="")
    listed = re.findall(r"--[\w-]+", output)
    if missing := [flag for flag in agent.required_flags if flag not in listed]:
        return (
            f"This version of {agent.label} lacks {', '.join(missing)}, so Nido cannot run it without tools, hooks "
            "and a saved conversation. Update it."
        )
    return ""
