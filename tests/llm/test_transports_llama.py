import json

import pytest

from nido.llm.transports.dispatch import Connection, TransportError, ask
from tests.support.model_servers import llama_server

# The prompt names neither field, so only an enforced schema can produce them.
SCHEMA = {
    "type": "object",
    "properties": {"zq_correction": {"type": "boolean"}, "zq_tool": {"type": "string", "enum": ["npm", "pnpm"]}},
    "required": ["zq_correction", "zq_tool"],
    "additionalProperties": False,
}
PROMPT = "A person said: no, use pnpm here. Is that a correction?"


def test_a_real_llama_cpp_obeys_the_schema_and_the_limits():
    with llama_server() as url:
        connection = Connection("openai", base_url=url)
        whole = ask(connection, PROMPT, SCHEMA, max_tokens=100)
        cut_off = ask(connection, PROMPT, SCHEMA, max_tokens=4)
        with pytest.raises(TransportError, match="context size") as too_long:
            ask(connection, PROMPT * 500, SCHEMA, max_tokens=100)

    answer = json.loads(whole.text)
    assert list(answer) == SCHEMA["required"]
    assert isinstance(answer["zq_correction"], bool)
    assert answer["zq_tool"] in ("npm", "pnpm")
    assert 0 < cut_off.tokens < whole.tokens
    assert too_long.value.is_permanent
