"""Claude Code's hook protocol."""

# ruff: noqa: PTH109
import os

from nido.guards.hook.events import AFTER_FAILURE, AFTER_SUCCESS, BEFORE_CALL, END_OF_TURN, Call, Event, Json, Report


class ClaudeCode:
    event_names = {
        BEFORE_CALL: "PreToolUse",
        AFTER_SUCCESS: "PostToolUse",
        AFTER_FAILURE: "PostToolUseFailure",
        END_OF_TURN: "Stop",
    }

    def read_event(self, data: Json) -> Event:
        types = {name: event_type for event_type, name in self.event_names.items()}
        call = Call(data.get("tool_name", ""), data.get("tool_input") or {}, data.get("cwd") or os.getcwd())
        event = Event(types.get(data["hook_event_name"], AFTER_FAILURE), call, data.get("session_id", ""))
        event.was_sent_back = event.type == END_OF_TURN and bool(data.get("stop_hook_active"))
        if isinstance(result := data.get("tool_response"), dict):
            event.is_unfinished |= bool(result.get("backgroundTaskId") or result.get("interrupted"))
        return event

    def build_reply(self, event_type: str, report: Report) -> Json:
        blocks, asks, warnings = ("\n".join(report.messages[action]) for action in ("block", "ask", "warn"))
        for_user = "\n".join(report.errors + report.messages["warn"])
        reply: Json = {"systemMessage": for_user} if for_user else {}
        if event_type == END_OF_TURN:
            return reply | ({"decision": "block", "reason": f"{blocks}\n{asks}".strip()} if blocks or asks else {})
        details = {"additionalContext": warnings} if warnings else {}
        if blocks or asks:
            details |= {"permissionDecision": "deny" if blocks else "ask", "permissionDecisionReason": blocks or asks}
        if details:
            reply["hookSpecificOutput"] = {"hookEventName": self.event_names[event_type], **details}
        return reply
