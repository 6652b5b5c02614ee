"""The transport that runs a configured command, which reads the prompt and prints the answer."""

import os
import shlex
import tempfile

from nido.llm.transports.types import Connection, Reply, TransportError, append_output
from nido.processes import Result, run_process

_MAX_OUTPUT_BYTES = 16 * 1024 * 1024
TIME_LIMIT = 600.0
CANNOT_RUN = (126, 127)  # how a wrapper script or `env` says that the program it calls is missing


def ask(connection: Connection, prompt: str) -> Reply:
    arguments = _split_command(connection.command)
    result = _run(arguments, prompt)
    if (status := result.status) is None:
        raise TransportError(f"The command did not end within {TIME_LIMIT:g} seconds.", is_permanent=False)
    answer, errors = (output.decode(errors="replace") for output in (result.stdout, result.stderr))
    if status != 0:
        last_line = (errors.strip() or answer.strip()).rpartition("\n")[2]
        message = append_output(f"The command failed with status {status}.", last_line, connection.api_key)
        raise TransportError(message, is_permanent=status in CANNOT_RUN)
    return Reply(answer, None)


def _split_command(command: str) -> list[str]:
    try:
        arguments = shlex.split(command)
    except ValueError:
        raise TransportError("The command has an unclosed quotation mark or escape.", is_permanent=True) from None
    if not arguments:
        raise TransportError("No command is set.", is_permanent=True)
    if "=" in arguments[0].partition("/")[0]:  # the message leaves out the value, which is likely a key
        raise TransportError("No shell runs the command. To set a variable, start it with `env`.", is_permanent=True)
    return [os.path.expanduser(arguments[0]), *arguments[1:]]


def _run(arguments: list[str], prompt: str) -> Result:
    # The folder is empty so that a coding agent finds no project to read or change.
    with tempfile.TemporaryDirectory(prefix="nido-judge-", ignore_cleanup_errors=True) as folder:
        env = {**os.environ, "PWD": folder}
        try:
            return run_process(
                arguments,
                time_limit=TIME_LIMIT,
                stdin=prompt.encode(),
                cwd=folder,
                env=env,
                max_output=_MAX_OUTPUT_BYTES,
            )
        except (FileNotFoundError, NotADirectoryError):
            raise TransportError(
                f"The command {arguments[0]} was not found. Give its full path.", is_permanent=True
            ) from None
        except OSError as error:
            raise TransportError(
                f"The command {arguments[0]} cannot be run: {error.strerror}.", is_permanent=True
            ) from None
