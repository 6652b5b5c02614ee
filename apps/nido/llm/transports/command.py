"""The transport that runs a configured command, which reads the prompt and prints the answer."""

import os
import shlex
import tempfile

from nido.llm.transports.types import Connection, Reply, TransportError, append_output
from nido.processes import run_process

_MAX_OUTPUT_BYTES = 16 * 1024 * 1024
TIME_LIMIT = 600.0
CANNOT_RUN = (126, 127)  # how a wrapper script or `env` says that the program it calls is missing


def ask(connection: Connection, prompt: str) -> Reply:
    status, answer, errors = run_in_empty_folder(_split_command(connection.command), prompt)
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


def run_in_empty_folder(arguments: list[str], prompt: str, time_limit: float | None = None) -> tuple[int, str, str]:
    """Give a program the prompt, and return its exit status, standard output and standard error."""
    time_limit = time_limit or TIME_LIMIT
    # The folder is empty so that a coding agent finds no project to read or change.
    with tempfile.TemporaryDirectory(prefix="nido-judge-", ignore_cleanup_errors=True) as folder:
        env = {**os.environ, "PWD": folder}
        try:
            result = run_process(
                arguments,
                time_limit=time_limit,
                stdin=prompt.encode(),
                cwd=folder,
                env=env,
                max_output=_MAX_OUTPUT_BYTES,
                stop_children=True,
            )
        except (FileNotFoundError, NotADirectoryError):
            raise TransportError(
                f"The command {arguments[0]} was not found. Give its full path.", is_permanent=True
            ) from None
        except OSError as error:
            raise TransportError(
                f"The command {arguments[0]} cannot be run: {error.strerror}.", is_permanent=True
            ) from None
    if result.status is None:
        raise TransportError(f"The command did not end within {time_limit:g} seconds.", is_permanent=False)
    return result.status, result.stdout.decode(errors="replace"), result.stderr.decode(errors="replace")
