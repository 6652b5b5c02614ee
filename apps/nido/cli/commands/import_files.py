"""`nido import`."""

import json
import sys
from argparse import Namespace
from dataclasses import asdict

from django.conf import settings

from nido.exports.import_summary import summarise
from nido.ingest import discovery
from nido.ingest.importer import changed, describe
from nido.ingest.models import Source
from nido.ingest.progress import import_with_progress, sources_of, warnings_in
from nido.repos.registration import find_repository


def run(options: Namespace) -> int:
    repository = find_repository(options.repo)
    if repository.path == repository.clone and not options.paths:
        from nido.writeback.deliver import follow_remote

        follow_remote(repository)
    paths = discovery.files_under(options.paths) if options.paths else discovery.own_files(repository)
    if options.session:
        paths = discovery.in_session(paths, options.session)
    if since := repository.in_zone(options.since):
        paths = discovery.active_since(paths, since)
    files = describe(paths)
    fresh = changed(repository, files)
    import_with_progress(repository, fresh)

    if not options.defer:
        from nido.pipeline.analysis import analyse, fetch_embeddings

        if lacking := fetch_embeddings() if files else "":
            print(f"warning: {lacking}", file=sys.stderr)
        analyse(repository, wait=True)
    elif settings.REDIS_URL:
        import nido.config.celery  # noqa: F401 - configures the broker
        from nido.pipeline.tasks import request_analysis

        request_analysis(repository)

    sources = sources_of(repository, files)
    warnings = warnings_in(sources)
    for warning in warnings:
        print(f"warning: {warning}", file=sys.stderr)
    if not files:
        looked = options.paths or discovery.places_searched(repository)
        print(f"Found nothing to import. Looked in: {', '.join(map(str, looked))}", file=sys.stderr)
    summary = summarise(repository, sources)
    if options.json:
        print(json.dumps(asdict(summary) | {"changed": len(fresh), "warnings": [asdict(w) for w in warnings]}))
    else:
        print(summary.in_words(analysed=not options.defer), f"New or changed files: {len(fresh)}.")
    return int(any(source.size is None and source.format == Source.Format.UNKNOWN for source in sources))
