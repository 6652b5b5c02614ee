"""A warning about input that a reader could not use."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Problem:
    line: int | None  # None when it concerns the whole file
    message: str
