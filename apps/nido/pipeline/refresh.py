"""Keeping the register and the figures level with the branch and the evidence."""

from nido.health.figures import figures_of
from nido.pipeline.analysis import analyse
from nido.register.refresh import refresh_register
from nido.register.retiring import propose_retirements
from nido.repos.models import Repository


def update_register(repository: Repository, *, wait: bool = False) -> None:
    if refresh_register(repository, wait=wait):
        propose_retirements(repository)


def update_figures(repository: Repository) -> None:
    analyse(repository, wait=True)
    figures_of(repository)
