"""GitLab's merge requests: https://docs.gitlab.com/api/merge_requests/"""

from typing import Any
from urllib.parse import quote

from nido.repos.forges.forge import Forge, PullRequest, State

# A request is locked while it is being merged, and opens again if that fails.
STATES: dict[str, State] = {"opened": "open", "locked": "open", "merged": "merged", "closed": "closed"}


class GitLab(Forge):
    name = "GitLab"
    update_method = "PUT"
    branch_field, target_field, body_field = "source_branch", "target_branch", "description"
    close_fields = {"state_event": "close"}
    duplicate_status = 409

    def _requests_path(self) -> str:
        return f"projects/{quote(self.project, safe='')}/merge_requests"

    def _search_query(self, branch: str, target: str) -> dict[str, str]:
        return {"source_branch": branch, "target_branch": target, "order_by": "created_at", "sort": "desc"}

    def _is_from_own_branch(self, item: Any, branch: str) -> bool:
        return bool(item["source_project_id"] == item["target_project_id"] and item["source_branch"] == branch)

    def _parse_request(self, item: Any) -> PullRequest:
        state = STATES[item["state"]]
        commit = (item.get("merge_commit_sha") or item.get("squash_commit_sha")) if state == "merged" else ""
        return PullRequest(item["iid"], item.get("web_url") or "", state, item["sha"] or "", commit or "")
