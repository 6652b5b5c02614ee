"""Analysing and comparing text in English, Japanese and Chinese. No Django."""
