"""A configured command that reads the prompt and prints the answer."""

import os
import shlex
import signal
import subprocess
import tempfile
from contextlib import suppress
from typing import IO

from nido.llm.transports.exchange import Connection, Reply, TransportError, quoting

TIME_LIMIT = 600.0
CANNOT_RUN = (126, 127)  # how a wrapper script or `env` says that the program it calls is missing


def ask(connection: Connection, prompt: str) -> Reply:
    arguments = _arguments(connection.command)
    # Files, not pipes: a child that the command leaves behind would hold a pipe open.
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        status = _run(arguments, prompt, output, errors)
        answer, complaint = _text(output), _text(errors)
    if status != 0:
        last_line = (complaint.strip() or answer.strip()).rpartition("\n")[2]
        message = quoting(f"The command failed with status {status}.", last_line, connection.api_key)
        raise TransportError(message, lasting=status in CANNOT_RUN)
    return Reply(answer, None)


def _arguments(command: str) -> list[str]:
    try:
        arguments = shlex.split(command)
    except ValueError:
        raise TransportError("The command has an unclosed quotation mark or escape.", lasting=True) from None
    if not arguments:
        raise TransportError("No command is set.", lasting=True)
    if "=" in arguments[0].partition("/")[0]:  # not quoted back, since the value is likely a key
        raise TransportError("No shell runs the command. To set a variable, start it with `env`.", lasting=True)
    return [os.path.expanduser(arguments[0]), *arguments[1:]]


def _run(arguments: list[str], prompt: str, output: IO[bytes], errors: IO[bytes]) -> int:
    # The folder is empty so that a coding agent finds no project to read or change.
    with tempfile.TemporaryDirectory(prefix="nido-judge-", ignore_cleanup_errors=True) as folder:
        try:
            process = subprocess.Popen(
                arguments,
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=errors,
                cwd=folder,
                env={**os.environ, "PWD": folder},
                start_new_session=True,
            )
        except (FileNotFoundError, NotADirectoryError):
            raise TransportError(
                f"The command {arguments[0]} was not found. Give its full path.", lasting=True
            ) from None
        except OSError as error:
            raise TransportError(f"The command {arguments[0]} cannot be run: {error.strerror}.", lasting=True) from None
        with process:
            try:
                process.communicate(prompt.encode(), timeout=TIME_LIMIT)
            except subprocess.TimeoutExpired:
                raise TransportError(f"The command did not end within {TIME_LIMIT:g} seconds.", lasting=False) from None
            finally:
                if process.returncode is None:  # also after Ctrl-C, which does not reach its group
                    with suppress(ProcessLookupError, PermissionError):
                        os.killpg(process.pid, signal.SIGKILL)
        return process.returncode


def _text(file: IO[bytes]) -> str:
    file.seek(0)
    return file.read().decode(errors="replace")
