"""Model servers on loopback: a scripted one that answers in the vendors' documented shapes, and a real llama.cpp."""

import json
import os
import subprocess
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx

from tests.support.services import eventually, free_port, require


@dataclass(frozen=True)
class Request:
    path: str
    headers: dict
    body: dict

    @property
    def prompt(self):
        return self.body["messages"][-1]["content"]


@dataclass(frozen=True)
class Response:
    body: dict | str
    status: int = 200
    headers: dict = field(default_factory=dict)


HANG_UP = "closes the connection without a word"
SILENCE = "never answers"
TRICKLE = "sends blanks for ever"


def anthropic_message(text, *, stop_reason="end_turn", **usage):
    thinking = {"type": "thinking", "thinking": "Let me see.", "signature": "c2ln"}
    return Response(
        {
            "id": "msg_01",
            "type": "message",
            "role": "assistant",
            "content": [thinking, {"type": "text", "text": text}] if text else [],
            "stop_reason": stop_reason,
            "usage": {"input_tokens": 100, "output_tokens": 20, **usage},
        }
    )


def anthropic_error(status, kind, message="No.", headers=None, **more):
    return Response({"type": "error", "error": {"type": kind, "message": message, **more}}, status, headers or {})


def chat_completion(content, *, finish_reason="stop", counted=True):
    choice = {"index": 0, "message": {"role": "assistant", "content": content}, "finish_reason": finish_reason}
    usage = {"usage": {"prompt_tokens": 100, "completion_tokens": 20, "total_tokens": 120}} if counted else {}
    return Response({"id": "chatcmpl-01", "object": "chat.completion", "choices": [choice], **usage})


def openai_error(status, message="No.", *, kind="invalid_request_error", code=None, param=None):
    return Response({"error": {"message": message, "type": kind, "param": param, "code": code}}, status)


class ScriptedServer(ThreadingHTTPServer):
    """Takes one step for each request, and repeats the last. A step may be a function of the request."""

    def __init__(self, steps):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        self.closing = threading.Event()
        self.will(*steps)

    def will(self, *steps):
        self.steps = list(steps)

    def step_for(self, request):
        self.requests.append(request)
        step = self.steps.pop(0) if len(self.steps) > 1 else self.steps[0]
        return step(request) if callable(step) else step


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        headers = {name.lower(): value for name, value in self.headers.items()}
        body = json.loads(self.rfile.read(int(headers["content-length"])))
        step = self.server.step_for(Request(self.path, headers, body))
        if step is SILENCE:
            self.server.closing.wait()
        elif step is TRICKLE:
            self.begin(200, {})
            with suppress(ConnectionError):
                while not self.server.closing.wait(0.02):
                    self.wfile.write(b" ")
        elif step is not HANG_UP:
            content = (step.body if isinstance(step.body, str) else json.dumps(step.body)).encode()
            self.begin(step.status, {"content-length": len(content), **step.headers})
            self.wfile.write(content)

    def begin(self, status, headers):
        self.send_response(status)
        for name, value in {"content-type": "application/json", **headers}.items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, *arguments):
        pass


@contextmanager
def scripted_server(*steps):
    with ScriptedServer(steps) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.closing.set()
            server.shutdown()


@contextmanager
def llama_server():
    """Yields its base URL. `.ci/install-llama` provides the program and the model."""
    program = require(os.environ.get("NIDO_TEST_LLAMA_SERVER"), "llama.cpp")
    model = require(os.environ.get("NIDO_TEST_GGUF"), "A model for llama.cpp")
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    # One thread, because several spin while they wait for each other on a busy machine.
    options = f"--host 127.0.0.1 --port {port} --ctx-size 4096 --parallel 1 --threads 1 --temp 0".split()
    with subprocess.Popen([program, "--model", model, *options]) as server:

        def loaded():
            assert server.poll() is None, "llama-server ended"
            with suppress(httpx.TransportError):
                return httpx.get(f"{url}/health", trust_env=False).is_success

        try:
            eventually(loaded)
            yield f"{url}/v1"
        finally:
            server.kill()
