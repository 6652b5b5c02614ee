import codecs
from unittest import mock

import pytest

from nido.proposals.gate.revisions import preview
from nido.repos.git import Git
from nido.writeback import approvals
from tests.support.checkout import CLAUDE_MD, Checkout
from tests.support.deliveries import state
from tests.support.repo import Repo


def just_before(word, act, times=1):
    """Someone else acts in the instant before Nido runs this git command."""
    run, left = Git.run, [times]

    def interrupted(git, *arguments, **options):
        if word in arguments and left[0]:
            left[0] -= 1
            act()
        return run(git, *arguments, **options)

    return mock.patch.object(Git, "run", interrupted)


def test_other_staged_and_unstaged_work_is_untouched(repo, checkout):
    checkout.write({"staged.txt": "1", "db/schema.sql": "edited"})
    checkout.git("add", "staged.txt")
    checkout.write({"staged.txt": "2"})
    before = checkout.git("diff") + checkout.git("diff", "--cached")

    repo.approve_rule()
    repo.deliver()

    assert (checkout.last_changed(), checkout.git("diff") + checkout.git("diff", "--cached")) == (["CLAUDE.md"], before)


@pytest.mark.parametrize(
    ("obstacle", "reason"),
    [
        ("CLAUDE.md", "uncommitted changes"),
        (".git/index.lock", "index.lock"),
        (".git/refs/heads/main.lock", "main.lock"),
    ],
)
def test_a_busy_checkout_makes_the_delivery_wait_for_as_long_as_it_takes(repo, checkout, obstacle, reason):
    delivery = repo.approve_rule()
    checkout.write({obstacle: "In use"})

    for _ in range(5):
        repo.deliver()
    assert (state(delivery), checkout.commit_count(), delivery.events.count()) == ("waiting", 1, 2)
    assert reason in delivery.detail
    assert (checkout.path / obstacle).read_text() == "In use"

    (checkout.path / obstacle).unlink()
    checkout.git("checkout", "--", ".")
    repo.deliver()
    assert (state(delivery), checkout.commit_count()) == ("delivered", 2)


@pytest.mark.parametrize("operation", ["merge", "rebase", "cherry-pick"])
def test_an_operation_that_has_stopped_at_a_conflict_is_waited_for(repo, checkout, operation):
    checkout.git("switch", "--quiet", "--create", "theirs")
    checkout.commit({"db/schema.sql": "theirs"})
    checkout.git("switch", "--quiet", "main")
    checkout.commit({"db/schema.sql": "ours"})
    delivery = repo.approve_rule()
    checkout.git(operation, "theirs", check=False)

    repo.deliver()
    assert (state(delivery), checkout.commit_count("main")) == ("waiting", 2)
    assert f"a {operation}" in delivery.detail

    checkout.git(operation, "--abort")
    repo.deliver()
    assert (state(delivery), checkout.commit_count("main")) == ("delivered", 3)


@pytest.mark.parametrize("away", [["--create", "feature"], ["--detach"]])
def test_with_the_head_elsewhere_only_the_target_branch_moves(repo, checkout, away):
    checkout.git("switch", "--quiet", *away)

    repo.approve_rule()
    repo.deliver()

    assert (checkout.commit_count("main"), checkout.commit_count(), checkout.git("status", "--porcelain")) == (2, 1, "")


def test_a_linked_worktree_that_has_the_branch_follows_the_commit(repo, checkout, tmp_path):
    checkout.git("switch", "--quiet", "--detach")
    checkout.git("worktree", "add", "--quiet", tmp_path / "linked", "main")

    delivery = repo.approve_rule()
    repo.deliver()

    assert (tmp_path / "linked" / "CLAUDE.md").read_bytes() == delivery.change.files[0].after


def test_an_empty_repository_gets_its_first_commit(reviewer, tmp_path):
    repo = Repo(Checkout(tmp_path / "empty", files={}), reviewer, tmp_path / "inbox")

    delivery = repo.approve_rule()
    repo.deliver()

    assert (repo.checkout.path / "CLAUDE.md").read_text() == f"## Rules\n\n- {delivery.revision.rule}\n"
    assert repo.checkout.commit_count() == 1


def test_a_checkout_that_is_away_is_waited_for_and_can_be_undone(repo, checkout, tmp_path):
    first, second = repo.approve_rule("db/README.md"), repo.approve_rule()
    checkout.path.rename(tmp_path / "away")

    repo.deliver()
    approvals.undo(first.decision, repo.reviewer)
    assert (state(second), "no longer exists" in second.detail) == ("waiting", True)

    (tmp_path / "away").rename(checkout.path)
    repo.deliver()
    assert (state(first), state(second)) == ("undone", "delivered")


@pytest.mark.parametrize("moment", ["commit-tree", "merge"])
def test_a_commit_that_slips_in_is_built_on(repo, checkout, moment):
    delivery = repo.approve_rule()

    with just_before(moment, lambda: checkout.commit({"other.txt": "Mine"})):
        repo.deliver()

    assert (state(delivery), checkout.commit_count(), checkout.last_changed()) == ("delivered", 3, ["CLAUDE.md"])


def test_after_three_lost_races_it_is_a_persons_turn(repo, checkout):
    delivery = repo.approve_rule()

    with just_before("commit-tree", lambda: checkout.git("commit", "--allow-empty", "--message=Busy"), times=9):
        repo.deliver()
        repo.deliver()
    assert (state(delivery), checkout.commit_count()) == ("failed", 4)
    assert "Nothing has been written" in delivery.detail

    approvals.retry(delivery, repo.reviewer)
    repo.deliver()
    assert state(delivery) == "delivered"


@pytest.mark.parametrize("destination", ["CLAUDE.md", "db/README.md"])
def test_files_are_put_back_when_git_wrote_them_and_could_not_move_the_branch(repo, checkout, destination):
    delivery, lock = repo.approve_rule(destination), checkout.path / ".git/refs/heads/main.lock"
    checkout.write({"staged.txt": "Mine"})
    checkout.git("add", "staged.txt")

    with just_before("merge", lock.touch):
        repo.deliver()
    assert (state(delivery), checkout.git("status", "--porcelain")) == ("waiting", "A  staged.txt\n")
    assert any("put back" in event.text for event in delivery.events.all())

    lock.unlink()
    repo.deliver()
    assert (state(delivery), checkout.commit_count()) == ("delivered", 2)


def test_a_compensation_that_fails_says_what_is_left_and_its_advice_works(repo, checkout):
    delivery, lock = repo.approve_rule(), checkout.path / ".git/refs/heads/main.lock"

    with just_before("merge", lock.touch), just_before("--stage", lambda: checkout.write({"CLAUDE.md": "Mine"})):
        repo.deliver()
    assert (state(delivery), (checkout.path / "CLAUDE.md").read_text()) == ("failed", "Mine")
    assert "CLAUDE.md has been edited since" in delivery.detail

    lock.unlink()
    checkout.git(*delivery.detail.split("`")[1].split()[1:])
    approvals.retry(delivery, repo.reviewer)
    repo.deliver()
    assert (state(delivery), checkout.commit_count(), checkout.git("status", "--porcelain")) == ("delivered", 2, "")


def test_a_switch_of_branch_at_the_last_moment_is_reported_with_its_cure(repo, checkout):
    delivery = repo.approve_rule()

    with just_before("merge", lambda: checkout.git("switch", "--quiet", "--create", "feature")):
        repo.deliver()
    assert state(delivery) == "failed"

    checkout.git(*delivery.detail.split("`")[1].split()[1:])
    approvals.retry(delivery, repo.reviewer)
    repo.deliver()
    assert (checkout.commit_count("main"), checkout.commit_count("feature")) == (2, 1)


def test_a_fault_in_nido_is_shown_and_holds_up_no_other_delivery(repo):
    first, second = repo.approve_rule(), repo.approve_rule("db/README.md")

    with just_before("commit-tree", lambda: 1 / 0):
        repo.deliver()

    assert (state(first), state(second)) == ("waiting", "delivered")
    assert "ZeroDivisionError" in first.detail


def test_line_ends_the_mark_a_missing_final_newline_and_the_mode_all_stay(repo, checkout):
    original = codecs.BOM_UTF8 + b"## Rules\r\n\r\n- Old."
    (checkout.path / "CLAUDE.md").chmod(0o755)
    checkout.commit({"CLAUDE.md": original})

    delivery = repo.approve_rule()
    repo.deliver()

    assert (checkout.path / "CLAUDE.md").read_bytes() == original + f"\r\n- {delivery.revision.rule}".encode()
    assert checkout.git("ls-tree", "HEAD", "CLAUDE.md").startswith("100755")


def test_with_autocrlf_the_commit_keeps_lf_and_the_working_file_crlf(repo, checkout):
    checkout.git("config", "core.autocrlf", "true")
    (checkout.path / "CLAUDE.md").unlink()
    checkout.git("checkout", "--", "CLAUDE.md")

    after = repo.approve_rule().change.files[0].after
    repo.deliver()

    assert (checkout.committed("CLAUDE.md").encode(), b"\r" in after) == (after, False)
    assert (checkout.path / "CLAUDE.md").read_bytes() == after.replace(b"\n", b"\r\n")
    assert checkout.git("status", "--porcelain") == ""


def test_a_path_that_is_not_ascii_and_its_odd_neighbours_survive(repo, checkout):
    checkout.commit({"設計 [1]/README.md": "# 設計\n", '設計 [1]/a\t"b".txt': "1", "設計 [1].txt": "2"})
    checkout.git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},設計 [1]/vendored")
    checkout.git("commit", "--quiet", "--message=Submodule")

    repo.approve_rule("設計 [1]/README.md")
    repo.deliver()

    assert checkout.last_changed() == ["設計 [1]/CLAUDE.md", "設計 [1]/README.md"]
    checkout.git("fsck", "--strict")


def link(checkout, name, target):
    (checkout.path / name).unlink(missing_ok=True)
    (checkout.path / name).symlink_to(target)


def test_a_symlinked_file_is_edited_at_its_target(repo, checkout):
    link(checkout, "CLAUDE.md", "AGENTS.md")
    checkout.commit({"AGENTS.md": CLAUDE_MD})

    repo.approve_rule()
    repo.deliver()

    assert (checkout.last_changed(), (checkout.path / "CLAUDE.md").is_symlink()) == (["AGENTS.md"], True)


@pytest.mark.parametrize("becomes", ["../outside", "/tmp", ".GIT", "submodule"])
def test_the_path_policy_is_checked_again_at_delivery(repo, checkout, becomes):
    delivery = repo.approve_rule("db/README.md")
    checkout.git("rm", "--quiet", "-r", "db")
    if becomes == "submodule":
        checkout.git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},db")
        (checkout.path / "db").mkdir()
    else:
        link(checkout, "db", becomes)
        checkout.git("add", "db")
    checkout.git("commit", "--quiet", "--message=Reshape")

    repo.deliver()

    assert (state(delivery), checkout.commit_count()) == ("returned", 2)
    assert preview(repo.only_proposal()).change is None
