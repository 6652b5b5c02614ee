"""The result of one check."""

from dataclasses import dataclass


@dataclass(frozen=True)
class CheckResult:
    check: str
    detail: str
    advice: str = ""  # how to fix it; empty if nothing is wrong
