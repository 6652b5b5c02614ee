"""An agent's draft as a revision's edits."""

from nido.errors import Refusal
from nido.proposals.change import decode_change
from nido.proposals.editing.edits import Edits
from nido.proposals.models import Proposal


def write_draft(proposal: Proposal, edits: Edits) -> str:
    """Returns its first file."""
    if not (repair := proposal.agent_draft):
        raise Refusal("No agent has drafted a repair for this.")
    edits.allows_code = True
    files = decode_change(bytes(repair.content)).files
    for file in files:
        if edits.read(file.path) != file.before:
            raise Refusal(f"{file.path} has changed since the agent's draft was checked. Ask an agent again.")
        if file.after is None and not edits.repository.may_delete:
            raise Refusal(f"The draft deletes {file.path}, and Nido may no longer delete files here.")
        edits.put(file.path, file.after, executable=file.executable)
    return files[0].path
