"""The forge clients, against servers that follow the API docs."""

import logging
import os
import re
import socket
import time
import traceback
from dataclasses import astuple, replace

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from nido.repos.forges import MAX_BODY, ForgeError, code_block, code_span, connect, locate, transport
from tests.support.forge_server import forge_server, git

BRANCH = "nido/rules"


@pytest.fixture(params=["github", "gitlab"])
def server(request, tmp_path):
    git(tmp_path, "init", "--bare", "-b", "main", "app.git")
    with forge_server(request.param, tmp_path / "app.git") as server:
        yield server


@pytest.fixture
def push(server, tmp_path):
    """Commits a file on a branch and pushes it over HTTP. Both branches exist already."""
    git(tmp_path, "init", "-b", "main", "work")
    work = tmp_path / "work"

    def push(branch, name, content=b"text\n", token=server.token):
        git(work, "checkout", *([] if git(work, "branch", "--list", branch) else ["-b"]), branch)
        (work / name).write_bytes(content)
        git(work, "add", name)
        git(work, "commit", "-m", name)
        git(work, "push", server.clone_url.replace("//", f"//me:{token}@"), branch)
        return git(work, "rev-parse", "HEAD")

    push("main", "README.md")
    push(BRANCH, "CLAUDE.md")
    return push


@pytest.fixture
def forge(server):
    return connect(*astuple(locate(server.clone_url, server.kind)), server.token)


@pytest.fixture
def opened(forge, push):
    return forge.open(BRANCH, "main", "Rules", "Why.")


def failure(call, *args):
    with pytest.raises(ForgeError) as caught:
        call(*args)
    return caught.value


def shown(server, number=1):
    return server._dialect.show(server.requests[number - 1], server.host)


def test_an_open_request_is_found_and_has_no_merge_commit(server, forge, opened):
    assert (opened.number, opened.state, opened.merge_commit) == (1, "open", "")
    assert opened.head == git(server.bare, "rev-parse", BRANCH)
    assert opened.url.startswith(f"http://{server.host}/team/app/")
    assert forge.find(BRANCH, "main") == forge.get(1) == opened
    assert forge.find("other", "main") is forge.find(BRANCH, "other") is None


def test_opening_again_after_a_lost_answer_makes_no_second_request(server, forge, push):
    server.fail(502, method="POST", after=True)
    assert failure(forge.open, BRANCH, "main", "Rules", "").cause == "outage"

    assert forge.open(BRANCH, "main", "Rules", "").number == len(server.requests) == 1


def test_a_refusal_to_open_is_not_answered_with_an_ended_request(server, forge, opened):
    git(server.bare, "branch", "-D", BRANCH)

    error = failure(forge.open, BRANCH, "main", "Rules", "")

    assert (error.cause, forge.get(1).state) == ("refused", "closed")
    assert "does not exist" in str(error)


def test_the_newest_request_is_found_behind_any_number_from_forks(server, forge, opened):
    forge.close(1)
    forge.open(BRANCH, "main", "Again", "")
    server.close(2)
    server.requests.extend(replace(server.requests[0], number=n, fork=True, state="open") for n in range(3, 120))

    found = forge.find(BRANCH, "main")

    assert (found.number, found.state) == (2, "closed")


def test_the_longest_body_and_any_title_are_accepted(server, forge, opened):
    forge.describe(1, "題\n" * 300, "語" * MAX_BODY)

    assert server.requests[0].body == "語" * MAX_BODY
    assert server.requests[0].title.startswith("題 題")


@pytest.mark.parametrize(("how", "commits"), [("squash", 3), ("merge", 5), ("rebase", 4)])
def test_a_merged_request_names_its_commit_and_keeps_its_head(server, forge, push, opened, how, commits):
    head = push(BRANCH, "AGENTS.md")
    push("main", "moved.txt")
    tip = server.merge(1, how, delete_branch=True)
    push(BRANCH, "late.md")

    merged = forge.close(1)

    assert (merged.state, merged.head) == ("merged", head)
    assert merged.merge_commit == ("" if (server.kind, how) == ("gitlab", "rebase") else tip)
    assert git(server.bare, "ls-tree", "--name-only", "main") == "AGENTS.md\nCLAUDE.md\nREADME.md\nmoved.txt"
    assert git(server.bare, "rev-list", "--count", "main") == str(commits)


@pytest.mark.parametrize("server", ["gitlab"], indirect=True)
def test_a_request_locked_for_merging_is_still_open(server, forge, opened):
    server.requests[0].state = "locked"

    assert forge.get(1).state == "open"


def test_a_refusal_to_close_matters_only_while_the_request_is_open(server, forge, opened):
    server.fail(422)
    assert failure(forge.close, 1).cause == "refused"
    server.merge(1)
    server.fail(422)
    assert forge.close(1).state == "merged"


@pytest.mark.parametrize(
    ("status", "headers", "body", "cause", "wait"),
    [
        (401, {}, None, "credentials", None),
        (403, {"X-RateLimit-Remaining": "41", "X-RateLimit-Reset": "1"}, None, "credentials", None),
        (403, {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": "99999999999"}, None, "outage", 3600),
        (403, {"Retry-After": "7"}, None, "outage", 7),
        (403, {}, {"message": "You have exceeded a secondary rate limit."}, "outage", 60),
        (429, {"Retry-After": "30"}, b"Retry later", "outage", 30),
        (429, {"Retry-After": "soon"}, None, "outage", 60),
        (503, {"Retry-After": "Wed, 21 Oct 2015 07:28:00 GMT"}, b"<html>", "outage", 0),
        (500, {}, None, "outage", None),
        (422, {}, None, "refused", None),
        (301, {"Location": "/elsewhere"}, None, "refused", None),
    ],
)
def test_a_failure_is_classified_and_never_retried(server, forge, status, headers, body, cause, wait):
    server.fail(status, headers=headers, body=body)

    error = failure(forge.get, 1)

    assert (error.cause, error.retry_after, len(server.calls)) == (cause, wait, 1)
    assert str(status) in str(error)


def test_a_hidden_project_is_a_matter_of_credentials_but_a_missing_request_is_not(server, forge):
    kind, api_url, _ = astuple(locate(server.clone_url, server.kind))

    assert failure(connect(kind, api_url, "team/other", server.token).get, 1).cause == "credentials"
    assert failure(forge.get, 1).cause == "refused"


@pytest.mark.parametrize("token", ["wrong", "", "two\nlines", "鍵"])
def test_a_bad_token_is_a_matter_of_credentials(server, token):
    forge = connect(*astuple(locate(server.clone_url, server.kind)), token)

    assert failure(forge.find, BRANCH, "main").cause == "credentials"


@pytest.mark.parametrize("body", [b"<html>Sign in</html>", {}, [1], [{"state": "open"}]])
def test_an_unexpected_answer_is_an_outage(server, forge, body):
    server.fail(200, times=2, body=body)

    assert failure(forge.get, 1).cause == failure(forge.find, BRANCH, "main").cause == "outage"


def test_only_web_links_and_commit_ids_are_passed_on(server, forge, opened):
    for url in ("javascript:alert(1)", f"https://example.com/?{server.token}"):
        server.fail(200, body=shown(server) | {"html_url": url, "web_url": url})
        assert forge.get(1).url == ""

    server.fail(200, body=shown(server) | {"sha": "--all", "head": {"sha": "--all"}})
    assert failure(forge.get, 1).cause == "outage"


def test_a_forge_that_is_down_or_silent_is_an_outage(monkeypatch):
    monkeypatch.setattr(transport, "TIME_LIMIT", 0.1)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        forge = connect("github", f"http://127.0.0.1:{silent.getsockname()[1]}", "team/app", "secret")
        down = failure(forge.get, 1)
        silent.listen()
        started = time.monotonic()
        late = failure(forge.get, 1)

    assert down.cause == late.cause == "outage"
    assert "did not answer" in str(late)
    assert time.monotonic() - started < 3


@pytest.mark.parametrize("padding", [0, 190])
def test_an_echoed_token_is_shown_nowhere_even_in_part(server, forge, caplog, padding):
    caplog.set_level(logging.DEBUG)
    server.fail(401, body={"message": f"{'x' * padding} {server.token} {'y' * 5000}"})

    error = failure(forge.get, 1)

    seen = [*traceback.format_exception(error), repr(error), repr(vars(forge)), caplog.text]
    assert server.token[:8] not in "".join(seen)
    assert "[token]" in str(error)
    assert len(str(error)) < 300


def test_the_server_takes_a_push_only_with_the_token_and_while_up(server, push):
    with pytest.raises(AssertionError, match="Authentication failed"):
        push("main", "a", token="wrong")
    server.git_down = True
    with pytest.raises(AssertionError, match="503"):
        push("main", "b")


def test_the_server_can_take_a_large_push_and_lose_the_answer(server, push, tmp_path):
    server.lose_push_answer()
    with pytest.raises(AssertionError, match="hung up"):
        push("main", "large", os.urandom(1_500_000))

    git(tmp_path, "clone", server.clone_url.replace("//", f"//me:{server.token}@"), "again")
    assert (tmp_path / "again" / "large").exists()
    push("main", "next")


@pytest.mark.parametrize(
    ("remote", "kind", "expected"),
    [
        ("https://me:secret@GitHub.com/team/app.git/", "", ("github", "https://api.github.com", "team/app")),
        ("git@github.com:team/app.git", "", ("github", "https://api.github.com", "team/app")),
        ("ssh://git@ssh.github.com:443/team/app", "", ("github", "https://api.github.com", "team/app")),
        ("acme@acme.ghe.com:team/app.git", "", ("github", "https://api.acme.ghe.com", "team/app")),
        ("https://github.acme.test/team/app", "", ("github", "https://github.acme.test/api/v3", "team/app")),
        ("git@gitlab.com:team/sub/app.git", "", ("gitlab", "https://gitlab.com/api/v4", "team/sub/app")),
        ("ssh://git@gitlab.acme.test:2222/a/b.git", "", ("gitlab", "https://gitlab.acme.test/api/v4", "a/b")),
        ("http://me:secret@[::1]:8080/a/b.git", "gitlab", ("gitlab", "http://[::1]:8080/api/v4", "a/b")),
        ("https://notgithub.com/github/app.git", "", ("", "", "github/app")),
        ("https://github.com:port/team/app", "", ("", "", "")),
        ("/srv/github.com/app.git", "", ("", "", "")),
        ("file:///srv/app.git", "github", ("github", "", "")),
        ("C:/code/app", "", ("", "", "")),
    ],
)
def test_a_remote_tells_where_its_api_is(remote, kind, expected):
    assert astuple(locate(remote, kind)) == expected


PIECES = ["`", "```", "~~~", "\n", "\r", "\t", " ", "\\", ">>>", "/merge", "@all", "#1", "<img>", "![a](b)", "\ud800"]


@given(st.lists(st.sampled_from(PIECES)).map("".join))
@example("```\r/merge\n@all")
def test_peoples_words_stay_code(text):
    block, span = MarkdownIt().parse(code_block(text)), MarkdownIt().parseInline(code_span(text))[0].children

    assert [token.type for token in block] == ["blockquote_open", "fence", "blockquote_close"]
    assert [token.type for token in span] == ["code_inline"] * bool(text.strip())
    assert not re.search(r"[\r\n]/", f"\n{code_block(text)}\n{code_span(text)}".encode().decode())


def test_ordinary_words_are_kept_as_written():
    assert code_span("Fix it with\n`pnpm` 9") == "`` Fix it with `pnpm` 9 ``"
    assert code_block("No.\n\n  Use pnpm.") == "> ```text\n> No.\n> \n>   Use pnpm.\n> ```"


def test_no_fence_is_longer_than_the_forges_count():
    assert "`" * 80 not in code_block("`" * 300) + code_span("`" * 300)


@pytest.mark.parametrize(
    "text", ["Fixes #1", "closed: team/app#2", "RESOLVING issues #3", "implements https://a.test/b/-/issues/4"]
)
def test_a_closing_keyword_is_broken_but_reads_the_same(text):
    for written in (code_block(text), code_span(text)):
        assert not re.search("fix|clos|resolv|implement", written, re.I)
        assert text in written.replace("\N{WORD JOINER}", "")
