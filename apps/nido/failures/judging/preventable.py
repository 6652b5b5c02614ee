"""Which tool failures a rule could prevent: the agent reached for something that this project does not have."""

import re

# A failing test, or a slip that the agent mends at once, is ordinary work and matches none of these.
_WRONG_TOOL = re.compile(
    r"""
      command\ not\ found
    | (unknown|unrecognized|illegal)\ (flag|option|command|subcommand|arguments?|skill)\b
    | missing\ script | script\ not\ found | no\ rule\ to\ make\ target
    | externally-managed-environment
    | is\ not\ recognized\ as\ an\ internal
    """,
    re.VERBOSE | re.IGNORECASE,
)


def is_preventable(signature: str) -> bool:
    return bool(_WRONG_TOOL.search(signature))
