"""The ways in which a commit reaches a repository."""

from nido.repos import models
from nido.writeback.routes.base import BaseRoute
from nido.writeback.routes.local import LocalRoute
from nido.writeback.routes.push import PushRoute
from nido.writeback.routes.request import RequestRoute

_ROUTES: dict[str, type[BaseRoute]] = {
    models.Route.LOCAL: LocalRoute,
    models.Route.PUSH: PushRoute,
    models.Route.REQUEST: RequestRoute,
}


def get_route(repository: models.Repository) -> BaseRoute:
    return _ROUTES[repository.route](repository)
