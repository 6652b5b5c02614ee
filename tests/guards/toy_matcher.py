"""The matcher for `limit_edits`, a kind that exists only in tests: a turn may edit only so many files."""

from nido.guards.hook.matchers.base import Matcher


class LimitEditsMatcher(Matcher):
    kind = "limit_edits"
    keeps_state = True

    def after_call(self, event):
        self.state["edited"] = sorted(
            {*self.state.get("edited", []), *self.find_guarded_paths(event.call.edited_paths)}
        )
        return ""

    def at_end_of_turn(self, event):
        count = len(self.state.pop("edited", []))
        return f"This turn edited {count} files." if count > self.guard["limit"] else ""
