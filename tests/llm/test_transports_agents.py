import json
import os

import pytest

from nido.llm.transports.agents import AGENTS
from nido.llm.transports.dispatch import Connection, Reply, TransportError, ask
from tests.support.stand_in_agent import HELP, TOKENS, StandIn

SCHEMA = {"type": "object"}
ISOLATION = {
    "claude": ["--safe-mode", "--tools  --strict-mcp-config", "--no-session-persistence"],
    "codex": ["--ephemeral", "--ignore-user-config", "--sandbox read-only", "--disable shell_tool", "hooks=false"],
}


@pytest.fixture(params=AGENTS)
def name(request):
    return request.param


@pytest.fixture
def agent(name, tmp_path, monkeypatch):
    stand_in = StandIn(tmp_path / "bin", name)
    monkeypatch.setenv("PATH", stand_in.first_on(os.environ["PATH"]))
    return stand_in


def ask_agent(name, prompt="Hello"):
    return ask(Connection(name, "small"), prompt, SCHEMA, max_tokens=100)


def test_an_agent_runs_isolated_in_an_empty_folder_and_reports_its_usage(agent, name):
    assert ask_agent(name) == Reply('{"ok": true}', TOKENS)

    [call] = agent.calls
    assert (call["prompt"], call["schema"], call["files"]) == ("Hello", SCHEMA, [])
    assert [flag for flag in ISOLATION[name] if flag not in " ".join(call["arguments"])] == []


def test_the_agents_own_error_is_passed_on_without_its_key(agent, name, monkeypatch):
    monkeypatch.setenv(AGENTS[name].account_variables[-1], "made-up-key")
    agent.will(error="Not logged in with made-up-key")

    with pytest.raises(TransportError, match=r"It said: Not logged in with \[key\]") as raised:
        ask_agent(name)

    assert raised.value.tokens == 0


def test_a_version_that_cannot_be_isolated_is_sent_nothing(agent, name):
    flag = AGENTS[name].required_flags[0]
    agent.will(help=HELP[name].replace(flag, f"{flag}-soon"))

    with pytest.raises(TransportError, match=f"lacks {flag}, so"):
        ask_agent(name)

    assert agent.calls == []


def test_a_missing_agent_is_named(name):
    with pytest.raises(TransportError, match=f"`{name}` is not on"):
        ask_agent(name)


@pytest.mark.parametrize("name", ["claude"])
def test_a_turn_cannot_make_claude_code_attach_a_file(agent, name):
    turn = {"person": "Look at @/home/kim/notes.txt"}

    ask_agent(name, json.dumps(turn))

    [call] = agent.calls
    assert (json.loads(call["prompt"]), "@" in call["prompt"]) == (turn, False)
