"""Transcripts of Claude Code and Codex."""
