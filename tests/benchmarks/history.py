"""Generating transcripts with the mix of real ones: a gigabyte has 450,000 lines, 75,000 tool calls and 5,000 turns."""

import json
import random
import uuid
from datetime import UTC, datetime, timedelta

_WORDS = "order basket price total item user session cache index query parse render fetch build check value".split()
_PROMPTS = [
    "Add a {} to the {} page.",
    "Why is the {} {} slow?",
    "No, use the {}, not the {}.",
    "{}の{}を直してください",
]
_CALLS_A_TURN, _TURNS_A_FILE = 15, 10


class _Writer:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.code = "".join(f'    {self.word()} = {self.word()}("{self.word()}", {n})\n' for n in range(3000))
        self.time = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(hours=seed)
        self.session, self.parent, self.lines = self.id(), None, []

    def word(self):
        return self.random.choice(_WORDS)

    def id(self):
        return str(uuid.UUID(int=self.random.getrandbits(128)))

    def prose(self, words):
        return " ".join(self.random.choices(_WORDS, k=words)).capitalize() + "."

    def text(self, mean):
        """Sizes have a long tail, as files and command output do."""
        size = int(self.random.expovariate(1 / mean))
        start = self.random.randrange(len(self.code) // 2)
        return self.code[start : start + size]

    def record(self, kind, **fields):
        self.time += timedelta(milliseconds=self.random.randrange(100, 4000))
        own = self.id()
        record = {"parentUuid": self.parent, "isSidechain": False, "userType": "external", "cwd": "/srv/shop"}
        record |= {"sessionId": self.session, "version": "2.1.50", "gitBranch": "main", "type": kind, **fields}
        record |= {"uuid": own, "timestamp": self.time.isoformat(timespec="milliseconds").replace("+00:00", "Z")}
        self.lines.append(json.dumps(record, ensure_ascii=False, separators=(",", ":")))
        self.parent = own

    def message(self, block):
        usage = {"input_tokens": 3, "cache_read_input_tokens": 52_000, "output_tokens": 210, "service_tier": "standard"}
        usage["cache_creation"] = {"ephemeral_5m_input_tokens": 0, "ephemeral_1h_input_tokens": 900}
        return {"model": "model", "id": self.id(), "role": "assistant", "content": [block], "usage": usage}

    def tool_call(self):
        path = f"/srv/shop/{self.word()}/{self.word()}_{self.random.randrange(40)}.py"
        command = f"cd /srv/shop && pytest {path} -k {self.word()}_{self.random.randrange(10**6)} 2>&1 | tail -20"
        command += f" && git commit -m '{self.prose(self.random.randrange(30))}'"
        tools = [
            ("Bash", {"command": command, "description": self.prose(5)}),
            ("Read", {"file_path": path, "offset": self.random.randrange(500)}),
            ("Edit", {"file_path": path, "old_string": self.text(400), "new_string": self.text(600)}),
            ("Grep", {"pattern": f"{self.word()}_{self.word()}", "path": "/srv/shop", "output_mode": "content"}),
            ("Write", {"file_path": path, "content": self.text(4000)}),
        ]
        [(name, arguments)] = self.random.choices(tools, [35, 28, 22, 12, 3])
        return {"type": "tool_use", "id": self.id(), "name": name, "input": arguments}

    def step(self):
        if self.random.random() < 0.6:
            self.record("assistant", message=self.message({"type": "text", "text": self.prose(40)}))
        call = self.tool_call()
        self.record("assistant", message=self.message(call))
        for _ in range(self.random.choice([2, 3, 3, 4, 5])):
            data = {"type": "bash_progress", "output": self.text(150), "fullOutput": self.text(550)}
            if self.random.random() < 0.4:
                data = {"type": "agent_progress", "prompt": self.text(700), "message": self.message(self.tool_call())}
            self.record("progress", data=data, toolUseID=call["id"])
        output = self.text(2850)
        result = {"type": "tool_result", "tool_use_id": call["id"], "content": output}
        if self.random.random() < 0.04:
            result |= {"is_error": True, "content": f"Exit code 1\n{output}\nAssertionError: {self.prose(4)}"}
        self.record("user", message={"role": "user", "content": [result]}, toolUseResult={"stdout": output})

    def conversation(self):
        for _ in range(_TURNS_A_FILE):
            prompt = self.random.choice(_PROMPTS).format(self.word(), self.word()) + " " + self.prose(12)
            self.record("user", message={"role": "user", "content": prompt})
            for _ in range(_CALLS_A_TURN):
                self.step()
        return ("\n".join(self.lines) + "\n").encode()


def write_history(folder, size):
    folder.mkdir(parents=True)
    written = seed = 0
    while written < size:
        writer = _Writer(seed)
        written += (folder / f"{writer.session}.jsonl").write_bytes(writer.conversation())
        seed += 1
