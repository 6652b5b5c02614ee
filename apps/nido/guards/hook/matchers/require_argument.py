"""The matcher for `require_argument`: a tool's argument must be given, or stay within limits."""

import json
import re

from nido.formats.shell.command import wildcard_match
from nido.guards.hook.events import Call
from nido.guards.hook.matchers.base import Matcher


class RequireArgumentMatcher(Matcher):
    kind = "require_argument"

    def before_call(self, call: Call) -> str:
        guard = self.guard
        if not wildcard_match(call.tool, guard["tool"]) or (call.path and self.is_exempt(call.path)):
            return ""
        if guard.get("commands") and not any(map(self.find_command_pattern, call.shell.commands)):
            return ""
        name, values = guard["argument"], self.get_list("values")
        if (value := call.arguments.get(name)) in (None, "", []):
            return "" if guard.get("if_missing") == "allow" else f"This call has no `{name}`."
        text = value if isinstance(value, str) else json.dumps(value)
        is_allowed = not values or any(wildcard_match(text, allowed) for allowed in values)
        if "minimum" in guard or "maximum" in guard:
            number = float(text) if re.fullmatch(r"-?\d+(\.\d+)?", text) else float("nan")
            is_allowed = is_allowed and guard.get("minimum", number) <= number <= guard.get("maximum", number)
        return "" if is_allowed else f"This call's `{name}` is {text[:80]}."
