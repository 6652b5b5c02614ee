"""Importing files that were dropped on the dashboard. The files themselves are not kept."""

import hashlib
import tempfile
from collections.abc import Iterable
from pathlib import Path, PurePath

from django.core.files.uploadedfile import UploadedFile

from nido.ingest.importer import File, describe_upload, filter_changed, import_files
from nido.ingest.models import Source
from nido.ingest.progress import sources_of
from nido.pipeline.tasks import request_analysis
from nido.repos.models import Repository


def import_uploads(repository: Repository, uploads: Iterable["UploadedFile[bytes]"]) -> list[Source]:
    with tempfile.TemporaryDirectory() as scratch:
        saved = [_save(upload, Path(scratch, str(number))) for number, upload in enumerate(uploads)]
        files = list({file.name: file for files in saved for file in files}.values())
        import_files(repository, filter_changed(repository, files))
    request_analysis(repository)
    return sources_of(repository, files)


def _save(upload: "UploadedFile[bytes]", folder: Path) -> list[File]:
    name = PurePath(upload.name or "upload").name
    folder.mkdir()
    path, digest = folder / name.encode()[-200:].decode(errors="ignore"), hashlib.sha256()
    with path.open("wb") as copy:
        for chunk in upload.chunks():
            copy.write(chunk)
            digest.update(chunk)
    # The name includes a hash, so that two people's HEALS.md are not taken for versions of one file.
    return describe_upload(path, f"uploads/{digest.hexdigest()[:12]}/{name}")
