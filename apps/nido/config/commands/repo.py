"""`nido repo add`."""

from argparse import Namespace

from nido.repos.registration import add_repository, set_folders


def run(options: Namespace) -> None:
    repository = add_repository(options.location, options.name, branch=options.branch, timezone=options.timezone)
    if options.folder:
        set_folders(repository, [*repository.folders, *options.folder])
    place = repository.url or repository.path
    print(f"Registered {repository.name}: {place}, branch {repository.branch}, time zone {repository.timezone}.")
