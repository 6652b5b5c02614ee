"""Writing Claude Code transcripts, one call for each thing that happens."""

import copy
import json
import os
import uuid
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from itertools import count

_serial = count()
_repeats = defaultdict(count)
REFUSED = "The user doesn't want to proceed with this tool use. The tool use was rejected."


class Transcript:
    def __init__(self, day="2026-07-01", cwd="/srv/app", session=None):
        # Each starts at its own moment: records that agree in time and content are copies.
        self.time = datetime.fromisoformat(day).replace(tzinfo=UTC) + timedelta(hours=9, milliseconds=next(_serial))
        self.session, self.cwd, self.records = session or str(uuid.uuid4()), str(cwd), []
        self.call = None

    def record(self, type, **fields):
        self.time += timedelta(seconds=5)
        self.records.append({"type": type, "sessionId": self.session, "timestamp": self.time.isoformat(), **fields})
        return self

    def message(self, role, content, **fields):
        parent = next((record["uuid"] for record in reversed(self.records) if "uuid" in record), None)
        place = {"uuid": str(uuid.uuid4()), "parentUuid": parent, "cwd": self.cwd}
        return self.record(role, message={"role": role, "content": content}, **place | fields)

    def said(self, text, **fields):
        return self.message("user", text, **fields)

    def replied(self, text, **fields):
        return self.message("assistant", [{"type": "text", "text": text}], **fields)

    def called(self, tool, **arguments):
        self.call = f"call-{len(self.records)}"
        return self.message("assistant", [{"type": "tool_use", "id": self.call, "name": tool, "input": arguments}])

    def ran(self, command):
        return self.called("Bash", command=command)

    def edited(self, path, new_string="changed"):
        return self.called("Edit", file_path=f"{self.cwd}/{path}", old_string="original", new_string=new_string)

    def result(self, output, *also, **fields):
        return self.said([{"type": "tool_result", "tool_use_id": self.call, "content": output, **fields}, *also])

    def failed(self, output):
        return self.result(output, is_error=True)

    def refused(self, reason):
        return self.failed(f"{REFUSED} To tell you how to proceed, the user said:\n{reason}")

    def queue(self, operation, content=None):
        return self.record("queue-operation", operation=operation, **({"content": content} if content else {}))

    def forked(self, *, keep=None, fresh_uuids=True):
        fork = copy.deepcopy(self)
        fork.session, fork.records = str(uuid.uuid4()), fork.records[:keep]
        fork.time += timedelta(hours=1, milliseconds=next(_serial))
        for record in fork.records:
            record["sessionId"] = fork.session
            if fresh_uuids and "uuid" in record:
                record["uuid"] = str(uuid.uuid4())
        return fork

    @property
    def bytes(self):
        return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in self.records).encode()

    def write(self, folder, name=None):
        path = folder / (name or f"{self.session}.jsonl")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(self.bytes)
        return path


def corrected(text="No, use pnpm here, not npm.", day="2026-07-01", **options):
    transcript = Transcript(day, **options)
    # A test's repeats are minutes apart: the same words in two conversations at once are one message.
    test = os.environ.get("PYTEST_CURRENT_TEST", "").rpartition(" ")[0]
    transcript.time += timedelta(minutes=2 * next(_repeats[test, day, text]))
    return transcript.said("Add a date picker.").ran("npm install picker").said(text).replied("On it.")
