from nido.proposals import destinations
from nido.proposals.destinations.base import Destination, Pointer
from nido.repos.tree import Tree
from tests.support.checkout import CLAUDE_MD
from tests.support.transcripts import corrected

HANDBOOK = ".claude/rules/handbook.md"


class Handbook(Destination):
    group = "Handbook"

    @classmethod
    def matches(cls, path):
        return path == HANDBOOK

    @classmethod
    def paths_in(cls, tree):
        return [HANDBOOK]

    def initial_text(self, wording, plugin_skill):
        return "# Handbook\n"

    def pointer(self, tree, wording, plugin_skill):
        return Pointer("CLAUDE.md", HANDBOOK, f"Read {HANDBOOK} first.")


def test_a_new_kind_of_destination_needs_only_its_class_and_a_line_in_the_list(repo, monkeypatch):
    monkeypatch.setattr(destinations, "KINDS", [Handbook, *destinations.KINDS])
    repo.ingest(corrected())
    proposal = repo.only_proposal()
    assert Handbook(HANDBOOK) in destinations.destinations(Tree.at_tip(repo.row))

    repo.revise(proposal, HANDBOOK)
    delivery = repo.approve(proposal)
    repo.deliver()

    delivery.refresh_from_db()
    committed = Tree.at_tip(repo.row)
    assert committed.commit == delivery.commit
    assert committed.read(HANDBOOK) == b"# Handbook\n\n## Rules\n\n- Use pnpm, not npm.\n"
    assert committed.read("CLAUDE.md").decode() == f"{CLAUDE_MD}\nRead {HANDBOOK} first.\n"
