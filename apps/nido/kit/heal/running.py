"""Running an agent's command as a shell would: in the same terminal, with no time limit and with live output."""

import errno
import os
import re
import selectors
import shlex
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

_KEPT_BYTES = 200_000  # at each end of the output
_GRACE_SECONDS = 0.5  # how long to keep reading from a process that the command left in the background
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


@dataclass(frozen=True)
class CommandResult:
    status: int
    output: str
    was_interrupted: bool = False


def build_command(words: list[str]) -> tuple[list[str], str]:
    """Return the arguments to execute for the words after `--`, and the same command as a shell line."""
    if len(words) == 1 and re.search(r"[^\w./+@-]", words[0]) and not shutil.which(words[0]):
        # With pipefail, `| tail` cannot turn a failure into a pass.
        return [*(["bash", "-o", "pipefail"] if shutil.which("bash") else ["sh"]), "-c", words[0]], words[0]
    return ["env", *words] if _ASSIGNMENT.match(words[0]) else words, shlex.join(words)


def execute(argv: list[str], folder: Path) -> CommandResult:
    try:
        process = subprocess.Popen(
            argv, cwd=folder, env=os.environ | {"PWD": str(folder)}, stdout=subprocess.PIPE, stderr=subprocess.PIPE
        )
    except OSError as error:
        if (
            error.errno == errno.ENOEXEC
            and b"\0" not in (folder / (shutil.which(argv[0]) or argv[0])).read_bytes()[:200]
        ):
            return execute(["sh", "-c", '"$@"', "sh", *argv], folder)  # a script with no #! line, as a shell runs it
        is_missing = isinstance(error, FileNotFoundError)
        message = f"{argv[0]}: {'command not found' if is_missing and '/' not in argv[0] else error.strerror}"
        print(message, file=sys.stderr)
        return CommandResult(127 if is_missing else 126, message)

    received: list[int] = []

    def forward_signal(number: int, _: object) -> None:
        received.append(number)
        if number != signal.SIGINT or not os.isatty(0):  # a terminal has sent Ctrl-C to the command as well
            process.send_signal(number)

    handlers = {
        each: signal.signal(each, forward_signal) for each in _STOP_SIGNALS if signal.getsignal(each) != signal.SIG_IGN
    }
    try:
        with process:
            output = _relay_output(process)
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    if (status := process.returncode) < 0:
        output, status = f"{output}\nKilled by signal {-status}: {signal.strsignal(-status)}", 128 - status
    return CommandResult(status, output, bool(received) or process.returncode == -signal.SIGPIPE)


def _relay_output(process: "subprocess.Popen[bytes]") -> str:
    """Copy the process's output to ours as it arrives, and return its beginning and its end."""
    kept, is_truncated, deadline = bytearray(), False, float("inf")
    with selectors.DefaultSelector() as selector:
        for pipe, target in ((process.stdout, sys.stdout), (process.stderr, sys.stderr)):
            assert pipe
            selector.register(pipe, selectors.EVENT_READ, (pipe, target))
        while selector.get_map() and time.monotonic() < deadline:
            has_ended = process.poll() is not None
            for key, _ in selector.select(0.1):
                pipe, target = key.data
                kept += (chunk := os.read(key.fd, 1 << 20))
                try:
                    target.buffer.write(chunk)
                    target.flush()
                except BrokenPipeError:  # closing the pipe tells the command, as if it had been piped there itself
                    os.dup2(os.open(os.devnull, os.O_WRONLY), target.fileno())
                    chunk = b""
                if not chunk:
                    selector.unregister(pipe)
                    pipe.close()
            if len(kept) > 2 * _KEPT_BYTES:
                del kept[_KEPT_BYTES:-_KEPT_BYTES]
                is_truncated = True
            if has_ended:
                deadline = min(deadline, time.monotonic() + _GRACE_SECONDS)
    if is_truncated:  # at whole lines, since half a secret would escape redaction
        kept = kept[:_KEPT_BYTES].rpartition(b"\n")[0] + b"\n...\n" + kept[_KEPT_BYTES:].partition(b"\n")[2]
    return kept.decode(errors="replace")
