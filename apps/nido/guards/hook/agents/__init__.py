"""One module for each coding agent: it reads the agent's hook input and writes the reply."""
