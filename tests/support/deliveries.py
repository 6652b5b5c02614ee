"""A repository on each route, and ways to make its deliveries go wrong."""

from contextlib import ExitStack, contextmanager, suppress
from unittest import mock

import httpx
from django.db import connection

from nido.errors import Refusal
from nido.repos.git import Git
from nido.repos.models import Lease
from nido.writeback.deliver import refresh_from_remote
from nido.writeback.repository_settings import switch_route
from tests.support.forge_server import forge_server, git
from tests.support.repo import Repo

ROUTES = ["local", "push", "request"]
_CHANGING = {"commit-tree", "merge", "update-ref", "push", "fetch", "checkout", "restore"}


def state(delivery):
    delivery.refresh_from_db()
    return delivery.state


class RoutedRepo(Repo):
    """`checkout` is the person's own; on the routes that push, it stands for a teammate's."""

    bare = forge = None

    def target(self, *arguments):
        """Runs git where the rules are live."""
        return git(self.bare or self.checkout.path, *arguments)

    def commits_of(self, delivery):
        return self.target("log", "--format=%H", "main", f"--grep={delivery.token}").split()

    def branches(self):
        return self.target("for-each-ref", "--format=%(refname:short)", "refs/heads").split()

    def commit_outside(self, files, branch="main"):
        if self.bare:
            self.checkout.git("fetch", "--quiet", self.bare, branch)
            self.checkout.git("reset", "--quiet", "--hard", "FETCH_HEAD")
        self.checkout.commit(files)
        if self.bare:
            self.target("fetch", self.checkout.path, f"HEAD:refs/heads/{branch}")

    def refuse_pushes(self, script="echo 'protected branch'; exit 1"):
        hook = self.bare / "hooks" / "pre-receive"
        hook.parent.mkdir(exist_ok=True)
        hook.write_text(f"#!/bin/sh\n{script}\n")
        hook.chmod(0o755)
        return hook

    def follow(self):
        with suppress(Refusal):
            refresh_from_remote(self.row)


@contextmanager
def routed(route, checkout, reviewer, folder, settings, forge="github"):
    if route == "local":
        yield RoutedRepo(checkout, reviewer, folder / "inbox")
        return
    bare = folder / "remote.git"
    checkout.git("clone", "--quiet", "--bare", ".", bare)
    with forge_server(forge, bare) as server:
        settings.GIT_TOKENS = {server.host: server.token}
        repo = RoutedRepo(checkout, reviewer, folder / "inbox", location=server.clone_url)
        repo.bare, repo.forge = bare, server
        switch_route(repo.row, route, forge=forge)
        yield repo


class Killed(BaseException):
    pass


@contextmanager
def killed_after(effects):
    """The worker dies once it has had this many effects, on git, the forge or the database. Yields whether it did."""
    died, left = [], [effects]

    def effect():
        left[0] -= 1
        if left[0] < 0:  # and from then on, so that no `finally` gets to tidy up
            died.append(True)
            raise Killed

    def guarded(original, has_effect):
        def call(*arguments, **options):
            if died or has_effect(*arguments):
                effect()
            return original(*arguments, **options)

        return call

    def query(execute, sql, *rest):
        if sql.startswith(("UPDATE", "INSERT", "DELETE")) and (died or "repos_lease" not in sql):
            effect()
        return execute(sql, *rest)

    with ExitStack() as stack, suppress(Killed):
        stack.enter_context(mock.patch.object(Git, "run", guarded(Git.run, lambda _, *words: _CHANGING & set(words))))
        stack.enter_context(mock.patch.object(httpx.Client, "send", guarded(httpx.Client.send, lambda *_: True)))
        stack.enter_context(connection.execute_wrapper(query))
        yield died
    connection.needs_rollback = False  # the statement that was refused never ran
    Lease.objects.all().delete()  # its process is gone
