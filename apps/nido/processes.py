"""Running another program with a time limit, and stopping it together with the processes that it started."""

import atexit
import os
import signal
import subprocess
import threading
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

_stop_at_exit: "set[subprocess.Popen[bytes]]" = set()
_stop_at_exit_lock = threading.Lock()


@dataclass(frozen=True)
class Result:
    status: int | None  # None if the time limit stopped the program
    stdout: bytes
    stderr: bytes


def run_process(
    command: Sequence[str | Path],
    *,
    time_limit: float,
    env: Mapping[str, str],
    stdin: bytes = b"",
    cwd: str | Path | None = None,
    max_output: int | None = None,
    merge_stderr: bool = False,
    stop_children: bool = False,
) -> Result:
    """Run the command without a terminal and return its result. Raise OSError if it cannot be started.

    With `max_output`, only that many bytes from the end of each stream are returned. The streams then go to
    temporary files, so a child process that stays in the background cannot hold up the result.
    With `stop_children`, such processes are stopped even if the command ends in time, and when Nido exits.
    """
    with ExitStack() as stack:
        files = [stack.enter_context(TemporaryFile()) for _ in range(2)] if max_output else []
        with _stop_at_exit_lock if stop_children else nullcontext():
            process = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=files[0] if files else subprocess.PIPE,
                stderr=subprocess.STDOUT if merge_stderr else files[1] if files else subprocess.PIPE,
                cwd=cwd,
                env=env,
                start_new_session=True,
            )
            if stop_children:
                _stop_at_exit.add(process)
                stack.callback(_forget, process)
        status, stdout, stderr = None, b"", b""
        with process:
            try:
                with suppress(subprocess.TimeoutExpired):
                    stdout, stderr = process.communicate(stdin, timeout=time_limit)
                    status = process.returncode
            finally:
                if status is None or stop_children:  # also after Ctrl-C, which does not reach the new session
                    _stop_group(process)
        if max_output:
            stdout, stderr = (_read_end(file, max_output) for file in files)
        return Result(status, stdout, stderr or b"")


def exit_cleanly_on_signals() -> None:
    """Treat a request to stop, or a closed terminal, like Ctrl-C. Under `nohup`, the second stays ignored."""
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler)


@atexit.register
def stop_processes_before_exit() -> None:
    """Stop the commands that run with `stop_children`. Call it once, as the last thing that Nido does."""
    # Never released, so that no thread starts another command, or reports a stopped one as a failure.
    _stop_at_exit_lock.acquire()
    for process in _stop_at_exit:
        _stop_group(process)


def _forget(process: "subprocess.Popen[bytes]") -> None:
    with _stop_at_exit_lock:
        _stop_at_exit.discard(process)


def _stop_group(process: "subprocess.Popen[bytes]") -> None:
    for number in (signal.SIGTERM, signal.SIGKILL):  # SIGTERM first, so that git can remove its lock files
        with suppress(ProcessLookupError, PermissionError, subprocess.TimeoutExpired):
            os.killpg(process.pid, number)
            process.wait(timeout=2)


def _read_end(file: IO[bytes], size: int) -> bytes:
    file.seek(max(file.seek(0, os.SEEK_END) - size, 0))
    return file.read(size)
