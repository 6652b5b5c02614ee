"""The transports that ask a coding agent on PATH. To add one, subclass `AgentProgram` and list it here."""

from nido.llm.transports.agents.base import AgentProgram
from nido.llm.transports.agents.claude import ClaudeCode
from nido.llm.transports.agents.codex import Codex

AGENTS: dict[str, AgentProgram] = {agent.program: agent for agent in (ClaudeCode(), Codex())}
