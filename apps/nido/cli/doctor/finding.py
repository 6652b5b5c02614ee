"""The result of one check."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Finding:
    check: str
    detail: str
    mend: str = ""  # only if something is wrong
