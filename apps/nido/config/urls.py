"""Routes. Each needs sign-in unless its view says otherwise."""

from django.urls import path

from nido.dashboard.views import (
    activity,
    amendments,
    candidates,
    health,
    history,
    judges,
    patterns,
    repositories,
    review,
    signin,
    sources,
)

urlpatterns = [
    path("", review.queue_page, name="queue"),
    path("proposals/<int:proposal_id>/", review.proposal_page, name="proposal"),
    path("proposals/<int:proposal_id>/revise/", review.revise, name="revise"),
    path("proposals/<int:proposal_id>/approve/", review.approve, name="approve"),
    path("proposals/<int:proposal_id>/reject/", review.reject, name="reject"),
    path("patterns/", patterns.pattern_list, name="patterns"),
    path("patterns/<int:pattern_id>/", patterns.pattern_page, name="pattern"),
    path("patterns/<int:pattern_id>/propose/", patterns.propose, name="propose"),
    path("patterns/<int:pattern_id>/amend/", amendments.amend, name="amend"),
    path("amendments/<int:amendment_id>/undo/", amendments.undo, name="undo-amendment"),
    path("candidates/", candidates.candidate_page, name="candidates"),
    path("candidates/<int:turn_id>/answer/", candidates.answer, name="answer"),
    path("judges/", judges.judge_page, name="judges"),
    path("judges/choose/", judges.choose, name="choose-judge"),
    path("history/", history.decision_list, name="history"),
    path("history/<int:decision_id>/", history.decision_page, name="decision"),
    path("history/<int:decision_id>/undo/", history.undo, name="undo"),
    path("health/", health.health_page, name="health"),
    path("sources/", sources.source_list, name="sources"),
    path("sources/<int:source_id>/", sources.source_page, name="source"),
    path("sources/upload/", sources.upload, name="upload"),
    path("sources/folders/", sources.folders, name="folders"),
    path("repositories/add/", repositories.add, name="add-repository"),
    path("repositories/demo/", repositories.demo, name="demo"),
    path("activity/", activity.activity, name="activity"),
    path("sign-in/", signin.sign_in, name="sign-in"),
    path("sign-out/", signin.sign_out, name="sign-out"),
    path("healthz", signin.liveness, name="healthz"),
]
