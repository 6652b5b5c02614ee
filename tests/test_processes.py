import os

import pytest

from nido.processes import Result, run_process


def run(script, time_limit=60, **options):
    return run_process(["sh", "-c", script], time_limit=time_limit, env=os.environ, **options)


@pytest.mark.parametrize("max_output", [None, 100])
def test_the_status_and_both_streams_are_returned(max_output):
    assert run("cat; echo no >&2; exit 3", stdin=b"yes", max_output=max_output) == Result(3, b"yes", b"no\n")


def test_only_the_end_of_long_output_is_kept():
    assert run("seq 100000; echo end >&2", max_output=11, merge_stderr=True) == Result(0, b"100000\nend\n", b"")


@pytest.mark.parametrize(
    ("ending", "options", "status"), [("wait", {"time_limit": 1}, None), ("exit", {"stop_children": True}, 0)]
)
def test_children_are_stopped_even_if_they_ignore_sigterm(tmp_path, ending, options, status):
    os.mkfifo(fifo := tmp_path / "held")
    with os.fdopen(os.open(fifo, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        result = run(f"trap '' TERM; exec 3>held; sleep 600 & {ending}", cwd=tmp_path, max_output=100, **options)

        os.set_blocking(reader.fileno(), True)
        assert (result.status, reader.read()) == (status, b"")  # the read ends once no process holds the pipe
