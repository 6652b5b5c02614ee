import os
import select
import shlex
from pathlib import Path

import pytest

from nido.llm.transports import command
from nido.llm.transports.dispatch import Connection, Reply, TransportError, ask


def run(line, prompt="Is it so?"):
    return ask(Connection("command", command=line), prompt, {}, max_tokens=50)


def failure(line, prompt="Is it so?"):
    with pytest.raises(TransportError) as raised:
        run(line, prompt)
    return raised.value


def test_a_command_reads_the_prompt_and_prints_the_answer():
    prompt = "違う、pnpm を使って\n" * 50_000

    assert run("cat", prompt) == Reply(prompt, None)


def test_progress_messages_are_not_part_of_the_answer():
    assert run("sh -c 'echo thinking >&2; echo {}'").text == "{}\n"


def test_a_command_need_not_read_the_prompt():
    assert run("echo {}", "x" * 1_000_000).text == "{}\n"


def test_no_shell_interprets_the_command():
    assert run("echo '$HOME  x' * ; true").text == "$HOME  x * ; true\n"


def test_a_program_may_be_named_from_the_home_folder():
    script = Path.home() / "judge"
    script.write_text("#!/bin/sh\necho {}\n")
    script.chmod(0o755)

    assert run("~/judge").text == "{}\n"


def test_a_command_runs_in_an_empty_folder_that_is_then_removed():
    [folder] = run("sh -c 'pwd; ls -A; touch litter'").text.splitlines()

    assert not Path(folder).exists()


def test_a_failing_command_is_quoted_and_may_work_later():
    error = failure("sh -c 'echo starting >&2; echo Usage limit reached >&2; exit 3'")

    assert str(error) == "The command failed with status 3. It said: Usage limit reached"
    assert not error.is_permanent


@pytest.mark.parametrize("line", ["", "no-such-judge", "env no-such-judge", "~", "echo 'open", "KEY=secret cat"])
def test_a_command_that_cannot_start_is_a_lasting_failure(line):
    error = failure(line)

    assert error.is_permanent
    assert "secret" not in str(error)


def test_a_slow_command_is_ended_with_its_children(tmp_path, monkeypatch):
    monkeypatch.setattr(command, "TIME_LIMIT", 1)
    os.mkfifo(tmp_path / "lifeline")  # reads as ended once no process holds it
    with os.fdopen(os.open(tmp_path / "lifeline", os.O_RDONLY | os.O_NONBLOCK), "rb", buffering=0) as lifeline:
        script = '(echo started; sleep 30) > "$0" & wait'

        error = failure(shlex.join(["sh", "-c", script, str(tmp_path / "lifeline")]), "x" * 1_000_000)

        assert lifeline.read(100) == b"started\n"
        select.select([lifeline], [], [], 5)
        assert lifeline.read(100) == b""
    assert "did not end within" in str(error)
    assert not error.is_permanent
