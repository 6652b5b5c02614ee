"""Reading the transcripts of coding agents. To add an agent, see `agent.py`."""
