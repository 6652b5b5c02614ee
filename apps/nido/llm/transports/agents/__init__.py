"""The transports that ask a coding agent on PATH. To add one, subclass `Agent` and list it here."""

from nido.llm.transports.agents.base import Agent
from nido.llm.transports.agents.claude import ClaudeCode
from nido.llm.transports.agents.codex import Codex

AGENTS: dict[str, Agent] = {agent.program: agent for agent in (ClaudeCode(), Codex())}
