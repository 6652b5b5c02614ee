"""Running another program with a time limit, and stopping it together with the processes that it started."""

import os
import signal
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO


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
    With `stop_children`, such processes are stopped even if the command ends in time.
    """
    with ExitStack() as stack:
        files = [stack.enter_context(TemporaryFile()) for _ in range(2)] if max_output else []
        process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=files[0] if files else subprocess.PIPE,
            stderr=subprocess.STDOUT if merge_stderr else files[1] if files else subprocess.PIPE,
            cwd=cwd,
            env=env,
            start_new_session=True,
        )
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


def _stop_group(process: "subprocess.Popen[bytes]") -> None:
    for number in (signal.SIGTERM, signal.SIGKILL):  # SIGTERM first, so that git can remove its lock files
        with suppress(ProcessLookupError, PermissionError, subprocess.TimeoutExpired):
            os.killpg(process.pid, number)
            process.wait(timeout=2)


def _read_end(file: IO[bytes], size: int) -> bytes:
    file.seek(max(file.seek(0, os.SEEK_END) - size, 0))
    return file.read(size)
