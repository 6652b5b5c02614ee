"""Keeping Nido's own clone of a remote repository level with it."""

from nido.repos.models import Repository


def catch_up(repository: Repository) -> None:
    """The clone holds no work of its own: a commit is pushed before the clone's branch ever points to it."""
    git, branch = repository.git, repository.branch
    if git.text("ls-remote", "origin", f"refs/heads/{branch}"):
        git.run("fetch", "--quiet", "origin", f"+refs/heads/{branch}:refs/remotes/origin/{branch}")
        git.run("checkout", "--quiet", "--force", "-B", branch, f"refs/remotes/origin/{branch}")


def push(repository: Repository, commit: str) -> None:
    repository.git.run("push", "--quiet", "origin", f"{commit}:refs/heads/{repository.branch}")
    catch_up(repository)
