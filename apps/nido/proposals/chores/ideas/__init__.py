"""Skill ideas, from commands that keep succeeding and features that keep being asked for."""
