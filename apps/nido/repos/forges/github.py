"""GitHub's pull requests: https://docs.github.com/en/rest/pulls/pulls"""

from typing import Any
from urllib.parse import quote

from nido.repos.forges.forge import Forge, PullRequest, State

STATES: dict[str, State] = {"open": "open", "closed": "closed"}


class GitHub(Forge):
    name = "GitHub"
    headers = {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"}
    update_method = "PATCH"
    branch_field, target_field, body_field = "head", "base", "body"
    close_fields = {"state": "closed"}
    duplicate_status = 422

    def _requests_path(self) -> str:
        return f"repos/{quote(self.project)}/pulls"

    def _search_query(self, branch: str, target: str) -> dict[str, str]:
        owner = self.project.partition("/")[0]  # Without it, the filter is ignored.
        return {"head": f"{owner}:{branch}", "base": target, "sort": "created", "direction": "desc"}

    def _is_from_own_branch(self, item: Any, branch: str) -> bool:
        source = item["head"]["repo"]  # Null once a fork is deleted.
        return bool(source and source["id"] == item["base"]["repo"]["id"] and item["head"]["ref"] == branch)

    def _parse_request(self, item: Any) -> PullRequest:
        state: State = "merged" if item.get("merged_at") else STATES[item["state"]]
        # Before the merge, this field names a trial merge that is on no branch.
        commit = item.get("merge_commit_sha") if state == "merged" else ""
        return PullRequest(item["number"], item.get("html_url") or "", state, item["head"]["sha"], commit or "")
