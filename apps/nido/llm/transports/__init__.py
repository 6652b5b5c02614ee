"""The ways to reach a model: the Anthropic API, an OpenAI-compatible server, or a command."""
